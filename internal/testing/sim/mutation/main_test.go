package main

import "testing"

func TestEveryRemovalMatchesTheSource(t *testing.T) {
	t.Chdir("../../../..")
	for _, r := range removals {
		if _, err := r.apply(); err != nil {
			t.Error(err)
		}
	}
}

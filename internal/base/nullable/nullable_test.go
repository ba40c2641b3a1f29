package nullable

import (
	"strings"
	"testing"
)

func TestOnlyTheFieldsOfAFlagThatIsSetAreNull(t *testing.T) {
	type Books struct {
		In  int   `json:"in"`
		Out []int `json:"out"`
	}
	type figures struct {
		Name           string `json:"name"`
		Books          `nullif:"NoBooks"`
		Nested         Books  `json:"nested"`
		Age            string `json:"age" nullif:"NoAge"`
		NoBooks, NoAge bool   `json:"-"`
	}
	for want, f := range map[string]figures{
		`{"name":"a&\"in\":1","in":7,"out":[1,2],"nested":{"in":0,"out":null},"age":"1s"}`:   {},
		`{"name":"a&\"in\":1","in":null,"out":null,"nested":{"in":0,"out":null},"age":"1s"}`: {NoBooks: true},
		`{"name":"a&\"in\":1","in":7,"out":[1,2],"nested":{"in":0,"out":null},"age":null}`:   {NoAge: true},
	} {
		f.Name, f.Books, f.Age = `a&"in":1`, Books{7, []int{1, 2}}, "1s"
		if got, err := Marshal(f, f.NoBooks || f.NoAge); err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("got %s (%v)\nwant %s", got, err, want)
		}
	}
}

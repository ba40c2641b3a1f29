//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func orderNumber(i int) string { return fmt.Sprintf("order-%05d", i) }

func (f *ferry) post(path, body string) (status int, answer []byte) {
	f.t.Helper()
	response, err := client.Post("http://"+f.address+path, "application/json", strings.NewReader(body))
	must(f.t, err)
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	must(f.t, err)
	return response.StatusCode, answer
}

// sendOrders numbers them from 0, and sends so many in each request.
func (f *ferry) sendOrders(queue string, total, each int) {
	f.t.Helper()
	for first := 0; first < total; first += each {
		var batch []string
		for i := range each {
			batch = append(batch, fmt.Sprintf(`{"body": %q}`, orderNumber(first+i)))
		}
		if status, answer := f.post("/v1/queues/"+queue+"/messages", "["+strings.Join(batch, ",")+"]"); status != http.StatusOK {
			f.t.Fatalf("a send got %d: %s", status, answer)
		}
	}
}

// drainOrders gives the bodies up to the queue's end, or up to a refusal.
func (f *ferry) drainOrders(queue string) (bodies []string, refusal string) {
	f.t.Helper()
	for {
		status, text := f.post("/v1/queues/"+queue+"/receive?max=500&ack=auto", "")
		if status != http.StatusOK {
			return bodies, string(text)
		}
		var answer httpAnswer
		if must(f.t, json.Unmarshal(text, &answer)); len(answer.Messages) == 0 {
			return bodies, ""
		}
		for _, m := range answer.Messages {
			bodies = append(bodies, m.Body)
		}
	}
}

func (f *ferry) spoil(name string, change func([]byte) []byte) {
	f.t.Helper()
	path := filepath.Join(f.data(), name)
	content, err := os.ReadFile(path)
	must(f.t, err)
	must(f.t, os.WriteFile(path, change(content), 0o600))
}

// repairStore gives the number of messages that the repair says are gone, and whether there may be more.
func (f *ferry) repairStore() (gone int, uncounted bool) {
	f.t.Helper()
	var report struct {
		Unrecovered struct{ Messages int }
		Findings    []struct{ Damaged, Missing int }
		Uncounted   bool
	}
	must(f.t, json.Unmarshal([]byte(f.command(0, "store", "repair", "--json")), &report))
	gone = report.Unrecovered.Messages
	for _, finding := range report.Findings {
		gone += finding.Damaged + finding.Missing
	}
	return gone, report.Uncounted
}

func inOrderOnce(bodies []string) bool {
	return slices.IsSorted(bodies) && len(slices.Compact(slices.Clone(bodies))) == len(bodies)
}

func TestMessagesThatAKilledStoreHasLostAreToldOfAndCounted(t *testing.T) {
	const total = 1000
	for name, c := range map[string]struct {
		file  string
		spoil func([]byte) []byte
	}{
		"a changed byte in the log": {"ferry.db-wal", func(b []byte) []byte { b[len(b)/7] ^= 1; return b }},
		"half a log":                {"ferry.db-wal", func(b []byte) []byte { return b[:len(b)/2] }},
		"an empty database":         {"ferry.db", func([]byte) []byte { return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFerry(t, "queues: {orders: {}}")
			f.start()
			f.sendOrders("orders", total, 10) // so few commits that the log is never begun afresh
			f.kill()
			f.command(0, "store", "check")
			f.spoil(c.file, c.spoil)
			if said := f.command(1, "run"); !hasAll(said, "it has lost at least", "messages", "ferry store repair") {
				t.Fatalf("the start said: %s", said)
			}
			gone, uncounted := f.repairStore()
			f.start()
			got, refusal := f.drainOrders("orders")
			if len(got)+gone != total || len(got) == 0 || uncounted || refusal != "" || !inOrderOnce(got) {
				t.Errorf("%d came, and %d were said to be gone (more: %v) %s", len(got), gone, uncounted, refusal)
			}
		})
	}
}

func TestADamagedPageShowsInItsQueuesStateAndIsNeverCalledSaved(t *testing.T) {
	t.Parallel()
	const total, page, block = 20_000, 16 << 10, 4 << 10
	f := newFerry(t, "queues: {orders: {}, other: {}}")
	f.start()
	f.sendOrders("orders", total, 500)
	f.stop()
	f.spoil("ferry.db", func(b []byte) []byte {
		clear(b[bytes.Index(b, []byte(orderNumber(total/2)))/page*page:][:block])
		return b
	})

	f.start()
	got, refusal := f.drainOrders("orders")
	if !hasAll(refusal, "orders", "damaged", "ferry store repair") {
		t.Fatalf("after %d messages: %s", len(got), refusal)
	}
	f.sendOrders("other", 10, 10)
	if others, refusal := f.drainOrders("other"); len(others) != 10 {
		t.Errorf("the other queue gave %d messages %s", len(others), refusal)
	}
	if metrics := f.mustGet("/metrics"); !hasAll(metrics, `ferry_queue_state{queue="orders",state="damaged"} 1`, `ferry_queue_state{queue="other",state="open"} 1`) {
		t.Errorf("the states are %s", f.mustGet("/v1/queues"))
	}
	if table := f.command(0, "queue", "list"); !strings.Contains(table, "damaged") {
		t.Errorf("the list is:\n%s", table)
	}
	if said := f.command(1, "backup", "saved"); !hasAll(said, "damaged", "ferry store repair") {
		t.Errorf("the backup said: %s", said)
	}
	f.stop()

	gone, _ := f.repairStore()
	f.start()
	rest, refusal := f.drainOrders("orders")
	if got = append(got, rest...); len(got)+gone != total || gone > block/40 || refusal != "" || !inOrderOnce(got) {
		t.Errorf("%d came, and %d were said to be gone %s", len(got), gone, refusal)
	}
	f.command(0, "backup", "saved")
	f.command(0, "restore", "saved", "--data", "restored")
}

func TestSTOMPConnectionsOutlastALackOfFileDescriptors(t *testing.T) {
	t.Parallel()
	f, address := startSTOMP(t, "")
	var all []plainSTOMP
	for range 8 {
		all = append(all, dialPlainSTOMP(t, address))
	}
	var limit unix.Rlimit
	must(t, unix.Prlimit(f.process.Pid(), unix.RLIMIT_NOFILE, nil, &limit))
	limit.Cur = 0
	must(t, unix.Prlimit(f.process.Pid(), unix.RLIMIT_NOFILE, &limit, nil))

	const each = 40
	for i, c := range all { // at once, so that the store has several readers
		for range each {
			c.post(fmt.Sprint("SEND\ndestination:/queue/q", i), strings.Repeat("x", 10_000))
		}
		c.post(fmt.Sprint("SUBSCRIBE\nid:s\ndestination:/queue/q", i), "")
	}
	for _, c := range all {
		for range each {
			if command, headers, _ := c.next(); command != "MESSAGE" {
				t.Fatalf("got %q %v", command, headers)
			}
		}
	}
}

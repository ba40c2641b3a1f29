package server

import (
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/saf"
)

// relayToParts answers for a distributed imported destination, whose parts are each an
// imported destination at their holders.
func (c *call) relayToParts(route Route, whole string, body []byte) (*relayed, error) {
	parts := c.parts.Cluster.Parts(whole)
	ask := func(part string, query url.Values) (*relayed, error) {
		to := &url.URL{Path: strings.Replace(route.Path, "{imported}", part, 1), RawQuery: query.Encode()}
		return c.relayTo(post.Of(broker.Queue(part)), to, body, true)
	}
	switch path.Base(route.Path) {
	case "messages":
		return c.browseParts(parts, ask)
	case "doubt", "resolve": // one part at a time, so that an operator settles what was shown
		all := c.allForwarders().Imported.Imported
		i := slices.IndexFunc(parts, func(part string) bool {
			status, _ := named(all, part, func(s saf.Status) string { return s.Name })
			return status.State == bridge.InDoubt
		})
		return ask(parts[max(i, 0)], c.r.URL.Query())
	}
	queries := slices.Repeat([]url.Values{c.r.URL.Query()}, len(parts))
	if route.isGuarded() {
		var ended *relayed
		var err error
		body = nil // its parameters are in the queries
		if queries, ended, err = c.guardParts(route, parts, ask); ended != nil || err != nil {
			return ended, err
		}
	}
	sum, found := api.Deleted{LeftBehind: []string{}}, false
	var answer *relayed
	for i, part := range parts {
		var err error
		// An orphan's part is gone once it is empty.
		if answer, err = ask(part, queries[i]); err != nil || answer.status != http.StatusOK && answer.status != http.StatusNotFound {
			return answer, err
		}
		var done api.Deleted
		_ = json.Unmarshal(answer.body, &done) // other answers have no count
		sum.Count, sum.LeftBehind, found = sum.Count+done.Count, append(sum.LeftBehind, done.LeftBehind...), found || answer.status == http.StatusOK
	}
	switch {
	case !found:
		return answer, nil
	case route.Method == http.MethodDelete:
		return answered(sum, nil)
	case path.Base(route.Path) == "move":
		return answered(api.Count{Count: sum.Count}, nil)
	}
	return answered(c.showImported())
}

func answered[T any](answer T, err error) (*relayed, error) {
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(answer)
	return &relayed{http.StatusOK, body}, err
}

// browseParts gives a page of the first part that has more.
func (c *call) browseParts(parts []string, ask func(string, url.Values) (*relayed, error)) (*relayed, error) {
	query := c.r.URL.Query()
	c.params.given = map[string]string{"after": query.Get("after")}
	i, after := cluster.SplitPosition(c.after())
	page := api.Browsed{Messages: []json.RawMessage{}}
	for ; i < len(parts) && len(page.Messages) == 0 && c.params.err == nil; i, after = i+1, 0 {
		query.Set("after", strconv.FormatUint(after, 10))
		answer, err := ask(parts[i], query)
		if err != nil || answer.status != http.StatusOK && answer.status != http.StatusNotFound {
			return answer, err
		}
		page.Next = nil
		_ = json.Unmarshal(answer.body, &page) // a part that is gone has none
		if page.Next != nil {
			last, _ := strconv.ParseUint(*page.Next, 10, 64) // a member wrote it
			page.Next = new(strconv.FormatUint(cluster.JoinPosition(i, last), 10))
		} else if i+1 < len(parts) {
			page.Next = new(strconv.FormatUint(cluster.JoinPosition(i+1, 0), 10))
		}
	}
	return answered(page, c.params.err)
}

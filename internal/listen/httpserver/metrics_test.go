package httpserver

import (
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"go.yaml.in/yaml/v3"

	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/listen/metrics"
)

// scrapeOneOfEach reads the health port's metrics, which need no login.
func scrapeOneOfEach(t *testing.T) string {
	r := start(t, withUsers)
	r.addStopped()
	r.send("small", "1 2", as("admin"))
	r.receives("", "topics/t/receive?subscription=a%22b", as("admin"))
	r.want(401, "", "GET /metrics")
	answer := httptest.NewRecorder()
	r.routes.Health().ServeHTTP(answer, httptest.NewRequest("GET", metricsPath, nil))
	return answer.Body.String()
}

func TestMetricsAreConventionalAndHoldNoSecret(t *testing.T) {
	text := scrapeOneOfEach(t)
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 || strings.Contains(text, "secret") {
		t.Errorf("%v %v in:\n%s", problems, err, text)
	}
	for _, line := range []string{
		`ferry_bridge_state{bridge="orders",state="stopped"} 1`, `ferry_bridge_state{bridge="orders",state="blocked"} 0`,
		`ferry_bridge_last_warning_timestamp_seconds{bridge="orders"} 0`,
		`ferry_queue_messages{queue="small"} 2`, `ferry_queue_quota_messages{queue="small"} 2`, `ferry_queue_state{queue="small",state="full"} 1`,
		`ferry_subscription_messages{subscription="a\"b",topic="t"} 0`, `ferry_saf_pending_messages{saf="hq"} 0`, "go_goroutines ",
	} {
		if !strings.Contains(text, "\n"+line) {
			t.Errorf("there is no %s", line)
		}
	}
}

func TestAlertsNameOnlyMetricsAndStatesThatExist(t *testing.T) {
	member := httptest.NewRecorder()
	gatherer := metrics.New(func() metrics.Moment {
		m := metrics.Moment{Cluster: &cluster.Status{}, Expiries: map[string]time.Time{"listen.tls.cert": time.Now()}}
		m.Bridges.Bridges = make([]api.Bridge, 1) // one whose backlog is known
		return m
	})
	promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{}).ServeHTTP(member, httptest.NewRequest("GET", metricsPath, nil))
	text := scrapeOneOfEach(t) + member.Body.String()
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	if err := yaml.Unmarshal(must(os.ReadFile("../../../configs/alerts.yaml")), &file); err != nil || len(file.Groups[0].Rules) == 0 {
		t.Fatal(err)
	}
	for _, rule := range file.Groups[0].Rules {
		for _, use := range regexp.MustCompile(`(ferry_\w+)(?:\{state=~"(.*?)"\})?`).FindAllStringSubmatch(rule.Expr, -1) {
			for state := range strings.SplitSeq(use[2], "|") {
				if !regexp.MustCompile(`(?m)^` + use[1] + `[{ ].*` + state).MatchString(text) {
					t.Errorf("%s: there is no %s %s", rule.Alert, use[1], state)
				}
			}
		}
	}
}

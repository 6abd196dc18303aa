package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

const (
	peerReadToken = "reader-secret"
	peerAdmin     = "Authorization: Bearer admin-secret"
)

var peerTokenFlags = []string{"--token", "admin-secret", "--read-token", peerReadToken}

// startMonitored returns a server with every kind of series: named and chained inputs, and a
// sink that fails.
func startMonitored(t *testing.T) *server {
	t.Helper()
	receiver := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(receiver.Close)
	s := startServer(t, t.TempDir(), append([]string{
		"--allow-sink-host", receiver.Listener.Addr().String(), "--max-memory", "1GiB",
	}, peerTokenFlags...)...)
	const window = `"window": {"type": "tumbling", "size": "10s"}`
	s.expect(http.StatusCreated, "PUT "+visits, `{"inputs": {"web": {"key": ["user"], "watermark": {"delay": "1s"}}}, `+
		window+`, "sinks": [{"type": "webhook", "url": "`+receiver.URL+`"}]}`, peerAdmin)
	s.expect(http.StatusCreated, "PUT /v1/jobs/chained", `{"input": {"from": "visits", "key": ["key.0"]}, `+window+`}`, peerAdmin)
	s.write("POST "+visits+"/events?input=web", visitsFeed, peerAdmin)
	return s
}

// prometheusFolder holds the example configuration, aimed at an address and sped up.
func prometheusFolder(t *testing.T, target string) string {
	t.Helper()
	return folderWith(t, map[string]string{
		"prometheus.yml":  deployFile(t, "prometheus/prometheus.yml", "127.0.0.1:8080", target, "15s", "1s"),
		"alerts.yml":      deployFile(t, "prometheus/alerts.yml"),
		"alerts_test.yml": deployFile(t, "prometheus/alerts_test.yml"),
		"read.token":      peerReadToken + "\n",
	})
}

func TestPromtoolAcceptsMetricsAndRules(t *testing.T) {
	t.Parallel()
	promtool := peerProgram(t, "promtool")
	s := startMonitored(t)
	folder := prometheusFolder(t, s.address)
	for _, args := range []string{
		"check metrics", "check config prometheus.yml", "check rules --lint-fatal alerts.yml", "test rules alerts_test.yml",
	} {
		cmd := command(t, promtool, strings.Fields(args)...)
		cmd.Dir, cmd.Stdin = folder, strings.NewReader(s.expect(http.StatusOK, "GET /metrics", "", peerAdmin))
		succeed(t, cmd)
	}
}

// prometheus is a client of a running Prometheus.
type prometheus struct {
	t   *testing.T
	url string
}

func startPrometheus(t *testing.T, program, target string) prometheus {
	t.Helper()
	address := vacantAddress(t)
	folder := prometheusFolder(t, target)
	cmd := command(t, program, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	cmd.Dir = folder
	startPeer(t, cmd)
	awaitListener(t, address)
	p := prometheus{t, "http://" + address}
	pollFor(t, "Prometheus to be ready", func() bool {
		status, _ := p.fetch("/-/ready")
		return status == http.StatusOK
	})
	return p
}

func (p prometheus) fetch(path string) (int, []byte) {
	p.t.Helper()
	answer, err := http.Get(p.url + path)
	check(p.t, err)
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	check(p.t, err)
	return answer.StatusCode, body
}

// await returns once a query has a result. An error fails the test.
func (p prometheus) await(query string) {
	p.t.Helper()
	pollFor(p.t, "a result of "+query, func() bool {
		status, body := p.fetch("/api/v1/query?query=" + url.QueryEscape(query))
		equal(p.t, "the status of "+query+", answered "+string(body), status, http.StatusOK)
		return len(decode[struct{ Data struct{ Result []any } }](p.t, body).Data.Result) > 0
	})
}

type alertRule struct{ Name, Health, LastError string }

func (p prometheus) rules() []alertRule {
	p.t.Helper()
	_, body := p.fetch("/api/v1/rules")
	groups := decode[struct {
		Data struct{ Groups []struct{ Rules []alertRule } }
	}](p.t, body).Data.Groups
	equal(p.t, "the groups of rules", len(groups), 1)
	return groups[0].Rules
}

// dashboardQueries returns the panels' and the variables' queries, with the variables filled in.
func dashboardQueries(t *testing.T, instance, job string) (queries []string) {
	t.Helper()
	dashboard := decode[struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}](t, []byte(deployFile(t, "grafana/dashboard.json", "$instance", instance, "$errata_job", job, "$__rate_interval", "1m")))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" { // it becomes the series that have the label
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, `$1 unless on ($2) vector(0)`))
		}
	}
	return queries
}

func TestPrometheusScrapesAndAlerts(t *testing.T) {
	t.Parallel()
	program := peerProgram(t, "prometheus")
	s := startMonitored(t)
	p := startPrometheus(t, program, s.address)
	p.await(`up{job="errata"} == 1`)
	p.await(`errata_events_total{job="errata", exported_job="visits", outcome="inserted"} == 3`)

	late := s.write("POST "+visits+"/events?input=web", `{"id": "late", "time": 3, "user": "ada"}`, peerAdmin)
	equal(t, "the refused events", late.Refused, 1)
	p.await(`ALERTS{alertname="ErrataEventsRefused", alertstate="firing", exported_job="visits"}`)

	named := deployFile(t, "prometheus/alerts.yml") + deployFile(t, "grafana/dashboard.json", "$errata_job", "", `"errata_job"`, "")
	served := s.expect(http.StatusOK, "GET /metrics", "", peerAdmin)
	for _, metric := range regexp.MustCompile(`\berrata_\w+`).FindAllString(named, -1) {
		if metric == "errata_job_served" {
			continue // only the nodes of a cluster have it
		}
		if !regexp.MustCompile(`(?m)^` + metric + `[{ ]`).MatchString(served) {
			t.Fatalf("the server has no metric %s", metric)
		}
	}
	for _, query := range append(dashboardQueries(t, ".*", ".*"), dashboardQueries(t, s.address, "(visits|chained)")...) {
		p.await(query)
	}

	s.write("POST "+visits+"/events?input=web", `{"id": "behind", "time": 11, "user": "ada"}`, peerAdmin)
	p.await(`ALERTS{alertname="ErrataWatermarkStalled", alertstate="pending", exported_job="visits"}`)
	s.kill()
	p.await(`ALERTS{alertname="ErrataDown", alertstate="pending"}`)
	for _, rule := range p.rules() {
		equal(t, "the health of "+rule.Name+" "+rule.LastError, rule.Health, "ok")
	}
}

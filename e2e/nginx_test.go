package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const followerFolder = "testdata/follower"

// proxy is nginx, running deploy/nginx.conf.
type proxy struct {
	*client
	address, certificate, folder string
}

func startNginx(t *testing.T, program, upstream string) proxy {
	t.Helper()
	flags, trust := selfSigned(t)
	p := proxy{address: vacantAddress(t), certificate: flags[1]}
	site := deployFile(t, "nginx.conf", "127.0.0.1:8080", upstream, "listen 443", "listen "+p.address,
		"/etc/errata/chain.pem", p.certificate, "/etc/errata/key.pem", flags[3], "/var/log/nginx/errata.log", "access.log")
	p.folder = folderWith(t, map[string]string{"nginx.conf": `
		daemon off; master_process off; pid nginx.pid; error_log error.log; events {}
		http {
			access_log off;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			` + site + `}`})
	startPeer(t, command(t, program, "-p", p.folder, "-c", "nginx.conf", "-e", "stderr"))
	awaitListener(t, p.address)
	p.client = newClient(t, "https://"+p.address)
	p.transport.TLSClientConfig = trust
	return p
}

// cutOnce relays connections to an address, and breaks the first after that many bytes of answer.
func cutOnce(t *testing.T, address string, limit int64) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(near net.Conn, limit int64) {
		defer func() { _ = near.Close() }()
		if far, err := net.Dial("tcp", address); err == nil {
			go func() { _, _ = io.Copy(far, near) }()
			_, _ = io.CopyN(near, far, limit)
			_ = far.Close()
		}
	}
	go func() {
		for ; ; limit = math.MaxInt64 {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(near, limit)
		}
	}()
	return listener.Addr().String()
}

// eventSource builds a replica from what follow.js prints.
type eventSource struct {
	replica
	t       *testing.T
	events  *json.Decoder
	pending []change
	drops   int
	torn    int // changes that a drop left without their commit
}

func startEventSource(t *testing.T, node, certificate, url string) *eventSource {
	t.Helper()
	script := filepath.Join(followerFolder, "follow.js")
	_, err := os.Stat(script) // for the test cache
	check(t, err)
	cmd := command(t, node, script, url)
	cmd.Env = []string{"NODE_EXTRA_CA_CERTS=" + certificate}
	output, err := cmd.StdoutPipe()
	check(t, err)
	startPeer(t, cmd)
	return &eventSource{replica: replica{table: table{}}, t: t, events: json.NewDecoder(output)}
}

// readUntil fails on a reset, and on a commit that is missed, repeated or incomplete.
func (f *eventSource) readUntil(done func() bool) {
	t := f.t
	t.Helper()
	for !done() {
		var e struct {
			Name, ID string
			Data     json.RawMessage
		}
		check(t, f.events.Decode(&e))
		switch e.Name {
		case "change":
			f.pending = append(f.pending, decode[change](t, e.Data))
		case "dropped":
			f.drops, f.torn, f.pending = f.drops+1, f.torn+len(f.pending), nil
		default:
			equal(t, "the event", e.Name, "commit")
			type marker struct{ Version, Changes int }
			equal(t, "commit "+e.ID, decode[marker](t, e.Data), marker{f.version + 1, len(f.pending)})
			for _, c := range f.pending {
				f.apply(t, c)
			}
			f.version, f.pending = f.version+1, nil
		}
	}
}

func TestEventSourceResumesThroughNginx(t *testing.T) {
	t.Parallel()
	nginx, node := peerProgram(t, "nginx"), peerProgram(t, "node")
	if _, err := os.Stat(filepath.Join(followerFolder, "node_modules/eventsource")); err != nil {
		lacking(t, "the npm package eventsource")
	}
	data := t.TempDir()
	s := startServer(t, data, peerTokenFlags...)
	p := startNginx(t, nginx, s.address)
	post := func(body string) { p.write("POST "+visits+"/events", body, peerAdmin) }
	p.expect(http.StatusCreated, "PUT "+visits, visitsSpec, peerAdmin)
	post(visitsFeed)
	changelog := visits + "/changelog?access_token=" + peerReadToken
	f := startEventSource(t, node, p.certificate, "https://"+cutOnce(t, p.address, 64<<10)+changelog)
	f.readUntil(func() bool { return f.version == 1 })

	// The connection breaks inside a large commit.
	var crowd strings.Builder
	for i := range 900 {
		fmt.Fprintf(&crowd, `{"id": "e%d", "time": 5, "user": "u%[1]d", "amount": %[1]d}`+"\n", i)
	}
	post(crowd.String())
	f.readUntil(func() bool { return f.drops == 1 })
	equal(t, "whether a commit was torn", f.torn > 0, true)
	post(`{"id": "a", "time": 1, "user": "ada", "amount": 7}`)
	f.readUntil(func() bool { return f.version == 3 })

	// The server dies, and stays away until nginx has answered in its place.
	s.kill()
	f.readUntil(func() bool { return f.drops == 3 })
	page, err := p.transport.RoundTrip(p.request("GET "+changelog+"&format=json", ""))
	check(t, err)
	check(t, page.Body.Close())
	equal(t, "the status of a page meanwhile", page.StatusCode, http.StatusBadGateway)
	start(t, serverCommand(t, append([]string{"--listen", s.address, "--data", data, "--log-format", "json"}, peerTokenFlags...)...))
	post(`{"_op": "retract", "id": "c"}`)
	f.readUntil(func() bool { return f.version == 4 })

	results := p.expect(http.StatusOK, "GET "+visits+"/results?limit=1000", "", peerAdmin)
	sameRows(t, "the follower's table", f.sorted(), decode[struct{ Rows []row }](t, []byte(results)).Rows)
	for _, name := range []string{"access.log", "error.log"} {
		log, err := os.ReadFile(filepath.Join(p.folder, name))
		check(t, err)
		equal(t, "whether "+name+" holds the token", strings.Contains(string(log), peerReadToken), false)
	}
}

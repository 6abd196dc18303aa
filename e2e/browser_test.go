package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	// pagePatience is how long a page may take to show something.
	pagePatience = 40 * time.Second
	// browserPatience is how long one test may use a browser. Some check dozens of views.
	browserPatience = 10 * time.Minute
)

// findBrowser skips the test if there is none, unless one is required.
func findBrowser(t *testing.T) string {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	if name := os.Getenv("ERRATA_BROWSER"); name != "" {
		names = []string{name}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("ERRATA_REQUIRE_BROWSER") != "" {
		t.Fatalf("ERRATA_REQUIRE_BROWSER is set, and none of %q is found", names)
	}
	t.Skipf("none of %q is found: install Chromium, or set ERRATA_BROWSER", names)
	return ""
}

// browser is a tab of headless Chromium. An exception or a breach of the content
// security policy fails its test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findBrowser(t)), chromedp.WindowSize(1280, 1000),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(patience))
	_, err := build() // so that it does not use up the browser's time
	check(t, err)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), browserPatience)
	t.Cleanup(cancel)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleException || message.Source == "security" {
				t.Errorf("%s:%d: %s", message.URL, message.Line+1, message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-done
	})
	return &browser{t: t, ctx: ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// until waits for an expression to be truthy. Each %s is an argument, as JSON.
func (b *browser) until(format string, args ...any) {
	b.t.Helper()
	quoted := make([]any, len(args))
	for i, arg := range args {
		text, err := json.Marshal(arg)
		check(b.t, err)
		quoted[i] = text
	}
	expression := fmt.Sprintf(format, quoted...)
	// An evaluation can fail while the page is being replaced, so an error is only reported at the end.
	for began := time.Now(); ; time.Sleep(25 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Since(began) > pagePatience {
			page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Fatalf("waiting for %s: %v\nThe page says:\n%.4000s", expression, err, page)
		}
	}
}

func (b *browser) see(selector, text string) {
	b.t.Helper()
	b.until("[...document.querySelectorAll(%s)].some(e => e.checkVisibility() && e.textContent.includes(%s))", selector, text)
}

func (b *browser) count(selector string, want int) {
	b.t.Helper()
	b.until("document.querySelectorAll(%s).length === %s", selector, want)
}

// click uses the mouse on the last match that has the text, which is in the topmost dialog.
// If the page shifts under the pointer, the click is swallowed and tried again.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	for !b.tryClick(selector, text) {
		b.t.Logf("the page shifted under %s", selector)
	}
}

func (b *browser) tryClick(selector, text string) bool {
	b.t.Helper()
	b.until(`(e => {
		if (!e?.checkVisibility()) return false;
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		window.point = [box.x + Math.min(box.width, 60) / 2, box.y + box.height / 2];
		if (!e.contains(document.elementFromPoint(...point))) return false;
		window.hit = false;
		addEventListener("pointerdown", down => { hit = e.contains(down.target); }, {capture: true, once: true});
		addEventListener("click", click => hit || (click.preventDefault(), click.stopPropagation()), {capture: true, once: true});
		return true;
	})([...document.querySelectorAll(%s)].findLast(e => e.checkVisibility() && (e.ariaLabel ?? e.textContent).includes(%s)))`, selector, text)
	point, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64]("point"))
	check(b.t, err)
	b.do(chromedp.MouseClickXY(point[0], point[1]))
	hit, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("hit"))
	check(b.t, err)
	return hit
}

// press sends a key's text with its key-down, as a keyboard does, so that a page can cancel it.
func (b *browser) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
			check(b.t, err)
		}
	}
}

// tabTo presses Tab until the focus is on a match.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	b.see(selector, "")
	for range 60 {
		there, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf("document.activeElement.matches(%q)", selector)))
		check(b.t, err)
		if there {
			return
		}
		b.press("\t")
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

// replace types over the first occurrence of a text in the focused field.
func (b *browser) replace(old, text string) {
	b.t.Helper()
	b.until(`((e, old) => e.value?.includes(old) && !e.setSelectionRange(e.value.indexOf(old), e.value.indexOf(old) + old.length))(document.activeElement, %s)`, old)
	b.press(text)
}

// evaluate returns the value of an expression, or of the promise that it gives.
func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	answer, err := chromedp.Call(b.ctx, runtime.Evaluate, runtime.EvaluateParams{Expression: expression, AwaitPromise: new(true), ReturnByValue: new(true)})
	check(b.t, err)
	if answer.ExceptionDetails != nil {
		b.t.Fatalf("%.200s failed: %v", expression, answer.ExceptionDetails)
	}
	return decode[T](b.t, answer.Result.Value)
}

// lacks checks that no match that can be seen has a text now.
func (b *browser) lacks(selector, text string) {
	b.t.Helper()
	expression := fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))", selector, text)
	equal(b.t, "whether "+selector+" has "+text, evaluate[bool](b, expression), false)
}

// focusField gives the focus to the last field that has a name, which is in the topmost dialog.
func (b *browser) focusField(name string) {
	b.t.Helper()
	b.until(`(e => e?.checkVisibility() && (e.focus(), document.activeElement === e))([...document.getElementsByName(%s)].at(-1))`, name)
}

// enter replaces the text of a field, as pasting does.
func (b *browser) enter(name, text string) {
	b.t.Helper()
	b.focusField(name)
	b.until(`!document.activeElement.select()`)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	check(b.t, err)
}

// choose picks an option of a list.
func (b *browser) choose(name, value string) {
	b.t.Helper()
	b.focusField(name)
	b.until(`((e, value) => {
		e.value = value;
		return e.value === value && ["input", "change"].every(type => e.dispatchEvent(new Event(type, {bubbles: true})) || true);
	})(document.activeElement, %s)`, value)
}

// drop drops a file on the last place that takes one.
func (b *browser) drop(name string, content []byte) {
	b.t.Helper()
	b.until(`(e => {
		const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File([Uint8Array.from(atob(%s), c => c.charCodeAt(0))], %s));
		return e && !e.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
	})([...document.querySelectorAll(".drop")].at(-1))`, content, name)
}

// download presses a button, and returns the file that the browser then saves.
func (b *browser) download(button, file string) (content string) {
	b.t.Helper()
	folder := b.t.TempDir()
	_, err := chromedp.Call(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	check(b.t, err)
	b.click("button", button)
	eventually(b.t, "the download", func() string {
		data, err := os.ReadFile(filepath.Join(folder, file))
		content = string(data)
		return fmt.Sprint(err, len(data) > 0)
	}, "<nil> true")
	return content
}

// leave takes the pointer and the focus off whatever they are on.
func (b *browser) leave() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mouseMoved", X: 1, Y: 1})
	check(b.t, err)
	b.until("!document.activeElement.blur()")
}

// gateway stands between a browser and a server, and can lose one request that changes something, or its answer.
type gateway struct {
	url                       string
	losesRequest, losesAnswer atomic.Bool
}

func startGateway(t *testing.T, s *server) *gateway {
	t.Helper()
	target, err := url.Parse(s.url)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	g := new(gateway)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		changes := r.Method != http.MethodGet && !r.URL.Query().Has("dry_run") && r.URL.Path != "/v1/preview"
		switch {
		case changes && g.losesRequest.Swap(false):
			http.Error(w, "lost", http.StatusBadGateway)
		case changes && g.losesAnswer.Swap(false):
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			w.Header().Set("Content-Length", "100") // The answer breaks off. One that never began, a browser would ask for again.
			w.WriteHeader(http.StatusOK)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	g.url = front.URL
	return g
}

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// pagePatience is how long a page may take to show something.
const pagePatience = 40 * time.Second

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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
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
	})([...document.querySelectorAll(%s)].findLast(e => (e.ariaLabel ?? e.textContent).includes(%s)))`, selector, text)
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

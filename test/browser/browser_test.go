// Package browser_test uses the pages in Chromium, against the real binaries.
package browser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/harness"
	"lapse/test/stack"
)

// chromium is started by the first test that needs it, and shared by all.
var chromium struct {
	start sync.Once
	ctx   context.Context
	err   error
	stop  func()
}

func TestMain(m *testing.M) {
	m.Run()
	if chromium.stop != nil {
		chromium.stop()
	}
}

func sharedBrowser(t *testing.T) context.Context {
	t.Helper()
	path := harness.Chromium(t)
	chromium.start.Do(func() {
		options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
			chromedp.WSURLReadTimeout(stack.Patience),
			chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
			// Otherwise each window starts a process for its address bar.
			chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI"))
		allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, stop := chromedp.NewContext(allocator)
		chromium.ctx, chromium.err = ctx, chromedp.Do(ctx)
		chromium.stop = func() {
			stop()
			stopAllocator()
		}
	})
	require.NoError(t, chromium.err)
	return chromium.ctx
}

type device struct {
	name          string
	width, height int64
	touch         bool
	userAgent     string
}

var (
	phone   = device{"phone", 375, 740, true, "Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36"}
	tablet  = device{"tablet", 780, 1024, true, "Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"}
	desktop = device{"desktop", 1280, 800, false, "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"}
	devices = []device{phone, tablet, desktop}
)

// onEachDevice runs the test as a parallel subtest for each device.
func onEachDevice(t *testing.T, test func(*testing.T, device)) {
	t.Helper()
	for _, d := range devices {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			test(t, d)
		})
	}
}

const english, chinese = "en-US,en", "zh-CN,zh"

// tab is one visitor, with cookies and storage of their own. An uncaught exception or a breach of
// the Content-Security-Policy fails the test.
type tab struct {
	t         *testing.T
	ctx       context.Context
	device    device
	languages string
	// lastInput is the time that the latest gesture carried. See nextInput.
	lastInput time.Time
}

func newTab(t *testing.T, d device, languages string) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(sharedBrowser(t), chromedp.WithNewBrowserContext(), chromedp.WithNewWindow(true))
	require.NoError(t, chromedp.Do(ctx))
	b := &tab{t: t, ctx: ctx, device: d, languages: languages}

	messages := chromedp.Console(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for message, err := range messages {
			// The pages handle a request that fails, and the tests check how.
			failedRequest := message.Source == "network" || strings.Contains(message.Text, "blocked by CORS policy") ||
				strings.HasPrefix(message.Text, "EventSource's response has a MIME type")
			if err == nil && (message.IsException() || message.Type == chromedp.ConsoleError && !failedRequest) {
				t.Errorf("the page reported %s (%s:%d)", message, message.URL, message.Line+1)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		watcher.Wait()
	})

	_, err := chromedp.Call(ctx, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: d.userAgent, AcceptLanguage: languages})
	require.NoError(t, err)
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	b.resize(d)
	return b
}

func run[T any](b *tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, stack.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := run(b, action)
	require.NoError(b.t, err)
	return result
}

func (b *tab) resize(d device) {
	b.t.Helper()
	var options []chromedp.EmulateViewportOption
	if d.touch {
		options = append(options, chromedp.EmulateMobile, chromedp.EmulateTouch)
	}
	must(b, chromedp.EmulateViewport(d.width, d.height, options...))
}

func (b *tab) useDarkTheme() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	require.NoError(b.t, err)
}

// beforeEachPage runs a script ahead of the page's own.
func (b *tab) beforeEachPage(script string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
	require.NoError(b.t, err)
}

func (b *tab) visit(url string) {
	b.t.Helper()
	must(b, chromedp.Navigate(url))
}

// until evaluates a script until it gives a value other than null. It outlasts navigations and redraws.
func until[T any](b *tab, what, script string) T {
	b.t.Helper()
	for limit := time.Now().Add(stack.Patience); ; time.Sleep(stack.Poll) {
		value, err := run(b, chromedp.Evaluate[*T](script))
		if err == nil && value != nil {
			return *value
		}
		if time.Now().After(limit) {
			shown, _ := run(b, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
			b.t.Fatalf("waited in vain for %s (error: %v). The page shows:\n%s", what, err, shown)
		}
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}

func visible(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].filter(e => e.checkVisibility())`, quote(selector))
}

// see waits for a visible element that shows all these texts, and returns its whole text.
func (b *tab) see(selector string, texts ...string) string {
	b.t.Helper()
	condition := []string{"true"}
	for _, text := range texts {
		condition = append(condition, "shown.includes("+quote(text)+")")
	}
	return until[string](b, fmt.Sprintf("%s with %q", selector, texts), fmt.Sprintf(
		`%s.map(e => e.innerText.replace(/\s+/g, " ")).find(shown => %s) ?? null`, visible(selector), strings.Join(condition, " && ")))
}

// seeCount waits until just so many elements are visible.
func (b *tab) seeCount(selector string, count int) {
	b.t.Helper()
	until[bool](b, fmt.Sprintf("%d of %s", count, selector), fmt.Sprintf(`%s.length === %d || null`, visible(selector), count))
}

// toastAfter returns the first toast that follows the action. A toast soon goes, so the page itself notes it.
func (b *tab) toastAfter(action func()) string {
	b.t.Helper()
	must(b, chromedp.Evaluate[chromedp.Void](`window.firstToast = null;
		new MutationObserver(changes => window.firstToast ??= changes.flatMap(change => [...change.addedNodes])[0]?.textContent)
			.observe(document.getElementById("toasts"), {childList: true})`))
	action()
	return until[string](b, "a toast", `window.firstToast ?? null`)
}

// downloadAfter returns the file that the action has the browser save.
func (b *tab) downloadAfter(action func()) string {
	b.t.Helper()
	directory := b.t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: "allow", BrowserContextID: chromedp.FromContext(b.ctx).BrowserContextID, DownloadPath: directory,
	})
	require.NoError(b.t, err)
	action()
	var content []byte
	require.Eventually(b.t, func() bool {
		// The browser may make an empty file first, to keep the name.
		if saved, _ := filepath.Glob(filepath.Join(directory, "*.csv")); len(saved) > 0 {
			content, _ = os.ReadFile(saved[0])
		}
		return len(content) > 0
	}, stack.Patience, stack.Poll)
	return string(content)
}

// checkLayout checks that the page needs no sideways scrolling on any device, and that no control is cut off.
// If LAPSE_TEST_SCREENSHOTS names a directory, it saves a picture of each there, as name-language-device.png.
func (b *tab) checkLayout(name string) {
	b.t.Helper()
	b.seeCount(".empty > .spinner", 0)
	name += "-" + b.languages[:2]
	for _, d := range devices {
		b.resize(d)
		width := until[int64](b, "the window of a "+d.name, fmt.Sprintf(
			`(page => page.clientWidth === %d ? page.scrollWidth : null)(document.documentElement)`, d.width))
		assert.LessOrEqual(b.t, width, d.width, "the width of %s on a %s", name, d.name)
		assert.Empty(b.t, must(b, chromedp.Evaluate[[]string](visible(".button, input")+
			`.filter(e => e.getBoundingClientRect().right > innerWidth).map(e => e.outerHTML)`)), "cut off in %s on a %s", name, d.name)
		if directory := os.Getenv("LAPSE_TEST_SCREENSHOTS"); directory != "" {
			require.NoError(b.t, os.WriteFile(filepath.Join(directory, name+"-"+d.name+".png"), b.picture(), 0o644))
		}
	}
	b.resize(b.device)
}

// picture is of the whole page, or of the window if a dialog covers that.
func (b *tab) picture() []byte {
	b.t.Helper()
	if must(b, chromedp.Evaluate[bool](`document.querySelector("dialog") !== null`)) {
		return must(b, chromedp.CaptureScreenshot())
	}
	return must(b, chromedp.FullScreenshot(100))
}

package e2e

import (
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// output runs a command that ends by itself, and returns what it printed and its exit status.
func output(t *testing.T, binary string, settings stack.Env, args ...string) (string, int) {
	t.Helper()
	process := harness.Run(t, harness.Binary(t, binary), settings, args...)
	return outcome(t, process)
}

func outcome(t *testing.T, process *harness.Process) (string, int) {
	t.Helper()
	err := process.Wait()
	if err == nil {
		return process.Logs(), 0
	}
	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit)
	return process.Logs(), exit.ExitCode()
}

func TestHelpAndVersionNeedNoSettings(t *testing.T) {
	t.Parallel()
	for _, binary := range []string{"order-api", "expiry-consumer", "lapse"} {
		help, status := output(t, binary, stack.Env{"LAPSE_API_KEY": apiKey, "LAPSE_TIMER": "wrong"}, "--help")
		assert.Zero(t, status)
		for _, word := range []string{"Usage: " + binary, "LAPSE_DATABASE_URL_FILE", "LAPSE_ORDER_TTL (default 30m)", "LAPSE_STRIPE_SECRET_KEY"} {
			assert.Contains(t, help, word)
		}
		assert.NotContains(t, help, apiKey)

		version, status := output(t, binary, nil, "--version")
		assert.Zero(t, status)
		assert.Regexp(t, `^`+binary+` \S+\n$`, version)
	}
	complaint, status := output(t, "lapse", nil, "--port=80")
	assert.NotZero(t, status)
	assert.Contains(t, complaint, "--help")
}

func TestAWrongSettingStopsTheStartWithItsName(t *testing.T) {
	t.Parallel()
	secret := rand.Text()[:12]
	taken := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { assert.NoError(t, taken.Close()) })
	database := harness.MySQL(t)
	wrongPassword := must(url.Parse(database))(t)
	wrongPassword.User = url.UserPassword(wrongPassword.User.Username(), secret)
	gatewayURL := newGateway(t).Env()["LAPSE_GATEWAY_URL"]

	api, consumer, lapse := (*stack.Stack).AddAPI, (*stack.Stack).AddConsumer, (*stack.Stack).AddStandalone
	for name, test := range map[string]struct {
		start    func(*stack.Stack, ...stack.Env) *stack.Process
		settings stack.Env
		blamed   string
	}{
		"no key":              {api, stack.Env{"LAPSE_API_KEY": ""}, "LAPSE_API_KEY"},
		"a weak key":          {api, stack.Env{"LAPSE_API_KEY": secret}, "LAPSE_API_KEY"},
		"a key as its file":   {api, stack.Env{"LAPSE_API_KEY": "", "LAPSE_API_KEY_FILE": secret}, "LAPSE_API_KEY_FILE"},
		"a UTF-16 key file":   {api, stack.Env{"LAPSE_API_KEY": "", "LAPSE_API_KEY_FILE": writeFile(t, "\xff\xfek\x00e\x00y\x00")}, "UTF-8"},
		"a weak token secret": {api, stack.Env{"LAPSE_TOKEN_SECRET": secret}, "LAPSE_TOKEN_SECRET"},
		"a port in use":       {api, stack.Env{"LAPSE_LISTEN": taken.Addr().String()}, "LAPSE_LISTEN"},
		"an admin port in use": {
			consumer, stack.Env{"LAPSE_ADMIN_LISTEN": taken.Addr().String()}, "LAPSE_ADMIN_LISTEN",
		},
		"no database":         {consumer, stack.Env{"LAPSE_DATABASE_URL": ""}, "LAPSE_DATABASE_URL"},
		"a driver's DSN":      {consumer, stack.Env{"LAPSE_DATABASE_URL": "lapse:" + secret + "@tcp(" + wrongPassword.Host + ")/lapse"}, "LAPSE_DATABASE_URL"},
		"a wrong password":    {consumer, stack.Env{"LAPSE_DATABASE_URL": wrongPassword.String()}, "LAPSE_DATABASE_URL"},
		"no broker":           {consumer, stack.Env{"LAPSE_TIMER": ""}, "LAPSE_AMQP_URL"},
		"a broken broker URL": {consumer, stack.Env{"LAPSE_TIMER": "", "LAPSE_AMQP_URL": "amqp://lapse:" + secret + "%zz@" + taken.Addr().String()}, "LAPSE_AMQP_URL"},
		"a timer in memory":   {consumer, stack.Env{"LAPSE_TIMER": "memory"}, "LAPSE_TIMER"},
		"no timer at all":     {consumer, stack.Env{"LAPSE_SWEEP_INTERVAL": "0"}, "LAPSE_SWEEP_INTERVAL"},
		"an unsigned webhook": {consumer, stack.Env{"LAPSE_WEBHOOK_URL": gatewayURL + "/" + secret}, "LAPSE_WEBHOOK_SECRET"},
		"a misspelt name":     {lapse, stack.Env{"LAPSE_ORDER_TLL": "5m"}, "LAPSE_ORDER_TLL"},
		"no unit":             {lapse, stack.Env{"LAPSE_ORDER_TTL": "30"}, "LAPSE_ORDER_TTL"},
		"half a provider":     {lapse, stack.Env{"LAPSE_GATEWAY_URL": gatewayURL}, "LAPSE_GATEWAY_SECRET"},
		"a demo with money":   {lapse, stack.Env{"LAPSE_DEMO": "true", "LAPSE_GATEWAY_URL": gatewayURL, "LAPSE_GATEWAY_SECRET": secret + secret}, "LAPSE_DEMO"},
		"a file as directory": {lapse, stack.Env{"LAPSE_DATABASE_URL": "", "LAPSE_DATA_DIR": writeFile(t, "")}, "LAPSE_DATA_DIR"},
	} {
		t.Run(name, func(t *testing.T) {
			s := stack.Empty(t, stack.Env{"LAPSE_DATABASE_URL": database, "LAPSE_TIMER": "scan"})
			complaint, status := outcome(t, test.start(s, test.settings).Process)
			assert.Equal(t, 1, status)
			assert.Contains(t, complaint, test.blamed)
			assert.NotContains(t, complaint, secret)
		})
	}
}

func TestEitherServiceMayStartFirst(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T) *stack.Stack {
		t.Parallel()
		return stack.Services(t, 0, 0, stack.Env{"LAPSE_SWEEP_INTERVAL": "0"})
	}
	t.Run("order-api", func(t *testing.T) {
		s := newShop(t, start(t))
		s.stack.AddAPI().WaitReady()
		o := s.createDue(1, s.bare())
		sleepPast(o.ExpiresAt)
		s.stack.AddConsumer()
		s.assertExpired(o.ID, "timer")
	})
	t.Run("expiry-consumer", func(t *testing.T) {
		s := newShop(t, start(t))
		s.stack.AddConsumer(stack.Env{"LAPSE_API_KEY": ""}).WaitReady()
		s.stack.AddAPI().WaitReady()
		s.assertExpired(s.createDue(1, s.bare()).ID, "timer")
	})
}

func TestSecretFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	g := newGateway(t)
	s := newShop(t, stack.Services(t, 1, 0, g.Env(), stack.Env{
		"LAPSE_TIMER":   "scan",
		"LAPSE_API_KEY": "", "LAPSE_API_KEY_FILE": writeFile(t, "\uFEFF"+nextAPIKey+", "+apiKey+"\r\n"),
		"LAPSE_DATABASE_URL": "", "LAPSE_DATABASE_URL_FILE": writeFile(t, harness.MySQL(t)+"\n"),
		"LAPSE_GATEWAY_SECRET": "", "LAPSE_GATEWAY_SECRET_FILE": writeFile(t, g.Env()["LAPSE_GATEWAY_SECRET"]+"\n"),
	}))
	s.Client, s.gateway = s.As(apiKey), g
	id := s.create(s.bare()).ID
	s.payAndCallBack(s.openPayment(id))
	assert.Equal(t, client.Paid, must(s.As(nextAPIKey).Order(ctx, id))(t).Status)
}

func TestTheDemoNeedsNoSettingsAndKeepsItsKey(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := newShop(t, stack.Standalone(t, stack.Env{"LAPSE_DEMO": "true", "LAPSE_API_KEY": "", "LAPSE_PUBLIC_URL": "", "LAPSE_DATA_DIR": dir}))
	lapse := s.stack.APIs[0]
	keyFile := filepath.Join(dir, "api-key")
	assert.Equal(t, os.FileMode(0o600), must(os.Stat(keyFile))(t).Mode().Perm())
	visitor := s.Client
	s.Client = s.As(strings.TrimSpace(string(must(os.ReadFile(keyFile))(t))))

	buyer := s.As(must(client.Decode[client.CustomerToken](call(t, visitor, "POST /demo/session", ""), nil))(t).Token)
	products := must(buyer.Products(ctx, nil))(t).Data
	require.NotEmpty(t, products)
	product := products[0]
	o := must(buyer.Create(ctx, client.NewOrder{Items: lines(product.SKU, 1)}))(t)
	link := must(buyer.Pay(ctx, o.ID, client.Checkout{Provider: "sandbox"}))(t)
	assert.Equal(t, "ok", answer(call(t, visitor, "GET "+strings.TrimPrefix(link.URL, s.URL), ""), nil))
	assert.Equal(t, "ok", answer(call(t, visitor, "POST /sandbox/buyer/"+link.ID+"/pay", ""), nil))
	s.awaitEvent(o.ID, "order.paid")
	assert.Contains(t, lapse.Logs(), s.URL, "it says where it is")

	lapse.Restart()
	assert.Equal(t, client.Paid, s.order(o.ID).Status)
	assert.Equal(t, "ok", answer(buyer.Order(ctx, o.ID)), "tokens outlive the process")
	assert.Equal(t, "ok", answer(s.As(o.CheckoutToken()).Order(ctx, o.ID)), "and so do links")
	s.assertUnits(product.SKU, client.Units{Available: product.Available - 1, Sold: 1})
}

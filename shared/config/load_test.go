package config_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/shared/config"
	"lapse/shared/order"
	"lapse/shared/provider/adapters"
)

const key = "0123456789abcdefghijklmn"

var (
	update  = flag.Bool("update", false, "rewrite the table in docs/settings.md")
	minimal = []string{"LAPSE_DATABASE_URL=mysql://u:p@db/lapse", "LAPSE_AMQP_URL=amqp://mq", "LAPSE_API_KEY=" + key}
)

func load(program config.Program, settings ...string) (*config.Config, error) {
	loaded, _, err := config.Load[adapters.Config](program, append(slices.Clip(minimal), settings...))
	return loaded, err
}

func TestDefaultsDependOnTheProgram(t *testing.T) {
	api, err := load(config.API)
	require.NoError(t, err)
	require.Equal(t, []string{"127.0.0.1:8080", "127.0.0.1:9090", "http://127.0.0.1:8080", "rabbitmq"},
		[]string{api.Listen, api.AdminListen, api.PublicURL, api.Timer})
	require.Equal(t, 30*time.Minute, api.OrderTTL)
	require.Len(t, api.PaymentChecks, 7)
	require.False(t, api.Demo)

	consumer, err := load(config.Consumer, "LAPSE_API_KEY=")
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:9091", consumer.AdminListen)

	standalone, _, err := config.Load[adapters.Config](config.Standalone, []string{"LAPSE_LISTEN=:7000", "PATH=/bin", "LAPSE_TEST_X=1"})
	require.NoError(t, err)
	require.Equal(t, "memory", standalone.Timer)
	require.Equal(t, "http://127.0.0.1:7000", standalone.PublicURL)
}

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	settings, err := load(config.API,
		"LAPSE_PAYMENT_CHECKS=1s, 2m\r", "LAPSE_RETENTION=90d", "LAPSE_TIMER= Scan ", "LAPSE_PUBLIC_URL=https://shop.example/orders/",
		"LAPSE_CORS_ORIGINS=https://a.example/, http://localhost:3000", "LAPSE_WEBHOOK_EVENTS=order.paid, order.closed",
		"LAPSE_REMINDERS=nudge=after:1m, last=before:5m:always", "LAPSE_API_KEY="+key+", "+key+"2,")
	require.NoError(t, err)
	require.Equal(t, []time.Duration{time.Second, 2 * time.Minute}, settings.PaymentChecks)
	require.Equal(t, 90*24*time.Hour, settings.Retention)
	require.Equal(t, "scan", settings.Timer)
	require.Equal(t, "https://shop.example/orders", settings.PublicURL)
	require.Equal(t, []string{"https://a.example", "http://localhost:3000"}, settings.CORSOrigins)
	require.Equal(t, []order.EventType{order.EventPaid, order.EventClosed}, settings.WebhookEvents)
	require.Equal(t, config.Reminders{{Name: "nudge", After: 60}, {Name: "last", Before: 300, Always: true}}, settings.Reminders)
	require.Equal(t, []string{key, key + "2"}, settings.APIKeys)
}

func TestSecretFilesAreReadAsEditorsSaveThem(t *testing.T) {
	for content, fault := range map[string]string{
		key: "", key + "\n": "", "\ufeff" + key + "\r\n": "", "\n": "empty", "\xff\xfe0\x001\x00": "not UTF-8",
	} {
		path := filepath.Join(t.TempDir(), "key")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		settings, err := load(config.API, "LAPSE_API_KEY=", "LAPSE_API_KEY_FILE="+path)
		if fault != "" {
			require.ErrorContains(t, err, "LAPSE_API_KEY_FILE")
			require.ErrorContains(t, err, fault)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, []string{key}, settings.APIKeys)
	}
}

func TestAWrongSettingIsNamedAndNoSecretIsShown(t *testing.T) {
	for _, setting := range []string{
		"API_KEY=", "API_KEY=hunter2", "API_KEY=aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "API_KEY_FILE=hunter2", "TOKEN_SECRET=hunter2",
		"TOKEN_SECRET_FILE=hunter2", "DATABASE_URL=", "AMQP_URL=", "TIMER=memory", "TIMER=kafka", "LISTEN=8080", "ADMIN_LISTEN=host",
		"SHOP_URL=shop.example", "SHOP_URL=javascript:alert(1)",
		"PUBLIC_URL=shop.example", "PUBLIC_URL=https://u:hunter2@shop.example", "CORS_ORIGINS=https://a.example/page", "ORDER_TTL=30",
		"ORDER_TTL=0", "ORDER_TTL=91d", "SWEEP_INTERVAL=-1s", "PAYMENT_CHECKS=1s,,2s", "PAYMENT_CHECKS=0", "CLOSE_GRACE=0", "DEMO=maybe",
		"CUSTOMER_RATE=0", "CUSTOMER_MAX_UNITS=many", "REMINDERS=soon", "REMINDERS=a=after:1s,a=after:2s", "REMINDERS=a=after:1500ms",
		"WEBHOOK_EVENTS=order.lost", "LOG_LEVEL=loud", "ORDER_TLL=hunter2",
	} {
		_, err := load(config.API, "LAPSE_"+setting)
		name, _, _ := strings.Cut(setting, "=")
		require.ErrorContains(t, err, "LAPSE_"+name, setting)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestSettingsThatContradictEachOtherAreRefused(t *testing.T) {
	_, err := load(config.API, "LAPSE_DEMO=true", "LAPSE_STRIPE_SECRET_KEY=sk_test_1")
	require.ErrorContains(t, err, "LAPSE_DEMO")
	_, err = load(config.Consumer, "LAPSE_TIMER=scan", "LAPSE_SWEEP_INTERVAL=0")
	require.ErrorContains(t, err, "LAPSE_SWEEP_INTERVAL")
	_, err = load(config.Consumer, "LAPSE_TIMER=redis")
	require.ErrorContains(t, err, "LAPSE_REDIS_URL")
}

func TestTheSettingsPageIsTrue(t *testing.T) {
	const path, header = "../../docs/settings.md", "| Variable | Default | Meaning |\n| --- | --- | --- |\n"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	introduction, _, _ := strings.Cut(string(page), header)
	var want strings.Builder
	want.WriteString(introduction + header)
	for _, setting := range config.Settings[adapters.Config]() {
		require.NotEmpty(t, setting.Help, setting.Name)
		secret, byDefault := map[bool]string{true: " †"}[setting.Secret], strings.TrimPrefix("`"+setting.Default+"`", "``")
		fmt.Fprintf(&want, "| `%s`%s | %s | %s |\n", setting.Name, secret, byDefault, strings.ReplaceAll(setting.Help, "*", `\*`))
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want.String()), 0o600))
		return
	}
	require.Equal(t, want.String(), string(page), "run: go test ./shared/config -update")
}

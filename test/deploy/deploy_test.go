// Package deploy_test keeps the deployment files true to the code and the manual.
// make check-deploy checks their syntax with their own tools.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"lapse/test/harness"
	"lapse/test/harness/servers"
)

// read returns the text of the checkout's files that match the patterns.
func read(t *testing.T, patterns ...string) string {
	t.Helper()
	var text []byte
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(servers.Root(), pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths, "no file matches %s", pattern)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			text = append(text, content...)
		}
	}
	return string(text)
}

// find returns the set of what the pattern's group matches in the text.
func find(t *testing.T, pattern, text string) map[string]bool {
	t.Helper()
	found := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	require.NotEmpty(t, found, "nothing matches %s", pattern)
	return found
}

type service struct {
	Image   string
	Build   struct{ Args []string }
	Command []string
	Ports   []string
}

func composeServices(t *testing.T) map[string]service {
	t.Helper()
	var file struct{ Services map[string]service }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "docker-compose.yml")), &file))
	require.NotEmpty(t, file.Services["order-api"].Ports)
	return file.Services
}

func TestComposePublishesOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	for name, service := range composeServices(t) {
		for _, port := range service.Ports {
			assert.Regexp(t, `^127\.0\.0\.1:`, port, name)
		}
	}
}

func TestComposeRunsMySQLAsTheTestsDo(t *testing.T) {
	t.Parallel()
	assert.Equal(t, servers.MySQLFlags, composeServices(t)["mysql"].Command)
}

func TestEveryImageAndTheGoProxyCanComeFromAMirror(t *testing.T) {
	t.Parallel()
	dockerfile, guide := read(t, "Dockerfile"), read(t, "README.zh-CN.md")
	arguments := find(t, `(?m)^FROM (?:--\S+ )?(\S+)`, dockerfile)
	arguments["$GO_PROXY"] = true
	for name, service := range composeServices(t) {
		if service.Image != "" {
			for variable := range find(t, `^\$\{(\w+_IMAGE):-.+\}$`, service.Image) {
				assert.Contains(t, guide, variable)
			}
			continue
		}
		for argument := range arguments {
			argument = strings.TrimPrefix(argument, "$")
			assert.Contains(t, dockerfile, "\nARG "+argument)
			assert.Contains(t, service.Build.Args, argument, name)
			assert.Contains(t, guide, argument+"=")
		}
	}
}

func TestAWindowsCheckoutKeepsLineFeeds(t *testing.T) {
	t.Parallel()
	repository, script := t.TempDir(), read(t, "deploy/secrets.sh")
	for name, content := range map[string]string{".gitattributes": read(t, ".gitattributes"), "secrets.sh": script} {
		require.NoError(t, os.WriteFile(filepath.Join(repository, name), []byte(content), 0o600))
	}
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", repository, "-c", "core.autocrlf=true"}, args...)...)
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"} // under a hook, GIT_DIR would name the real repository
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	git("init")
	git("add", ".")
	assert.Equal(t, script, git("cat-file", "--filters", ":secrets.sh"))
}

func TestDeployedSettingsExist(t *testing.T) {
	t.Parallel()
	const setting = `\b(LAPSE_[A-Z_]+?)(?:_FILE)?\b`
	help := harness.Run(t, harness.Binary(t, "order-api"), nil, "--help")
	require.NoError(t, help.Wait())
	deployed := read(t, "Dockerfile", "docker-compose.yml", "deploy/compose.*", "deploy/kubernetes/*")
	assert.Subset(t, find(t, setting, help.Logs()), find(t, setting, deployed))
}

func TestQueriedMetricsExist(t *testing.T) {
	t.Parallel()
	defined := find(t, `"(lapse_[a-z_]+)"`, read(t, "shared/telemetry/metrics.go", "shared/wiring/health.go",
		"order-api/internal/httpapi/observe.go", "expiry-consumer/internal/delivery/metrics.go"))
	queried := find(t, `\b(lapse_[a-z_]+?)(?:_bucket)?\b`, read(t, "deploy/alerts.yml", "deploy/grafana/dashboard.json"))
	assert.Subset(t, defined, queried)
}

func TestEveryAlertHasARuleTestAndARunbook(t *testing.T) {
	t.Parallel()
	rules := read(t, "deploy/alerts.yml")
	alerts := find(t, `- alert: (\w+)`, rules)
	assert.Equal(t, alerts, find(t, `alertname: (\w+)`, read(t, "deploy/alerts_test.yml")))
	headings := find(t, "(?m)^#+ `?(\\w+)`?$", read(t, "docs/operations.md"))
	links := find(t, `runbook_url: (\S+)`, rules)
	for alert := range alerts {
		assert.Contains(t, links, "docs/operations.md#"+strings.ToLower(alert))
		assert.Contains(t, headings, alert)
	}
}

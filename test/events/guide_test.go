package events

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/harness"
	"lapse/test/harness/servers"
	"lapse/test/stack"
)

var codeBlock = regexp.MustCompile("(?ms)^( *)```(\\w+)\n(.*?)^ *```$")

// blocks joins a page's code blocks of one language, without the indentation that a list gives them.
func blocks(page, language string) string {
	var code strings.Builder
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		if block[2] == language {
			for line := range strings.Lines(block[3]) {
				code.WriteString(strings.TrimPrefix(line, block[1]))
			}
		}
	}
	return code.String()
}

// The guide's sh blocks must print exactly its text blocks.
func TestExpiryOnlyGuide(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(servers.Root(), "docs", "expiry-only.md"))
	require.NoError(t, err)
	listen := fmt.Sprintf("127.0.0.1:%d", harness.FreePort(t))
	script := "trap 'kill %1; wait' EXIT\n" + strings.ReplaceAll(blocks(string(page), "sh"), "127.0.0.1:8080", listen)
	path := filepath.Dir(harness.Binary(t, "lapse")) + string(filepath.ListSeparator) + os.Getenv("PATH")

	ctx, cancel := context.WithTimeout(t.Context(), stack.Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	shell.Dir = t.TempDir()
	shell.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LAPSE_") }),
		"PATH="+path, "no_proxy=*", "LAPSE_DATA_DIR="+t.TempDir(), "LAPSE_LISTEN="+listen,
		fmt.Sprintf("LAPSE_ADMIN_LISTEN=127.0.0.1:%d", harness.FreePort(t)))
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGTERM) } // so that the trap runs
	output, err := shell.CombinedOutput()
	log, logErr := os.ReadFile(filepath.Join(shell.Dir, "lapse.log"))
	require.NoError(t, err, "the guide needs bash, curl, jq and openssl\n%s\n%s", output, log)
	require.NoError(t, logErr)
	assert.NotContains(t, string(log), "DATA RACE")
	require.NotEmpty(t, output)
	assert.Equal(t, blocks(string(page), "text"), string(output))
}

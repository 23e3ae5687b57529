package relay

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/timer"
)

const sample = "lapse-timer/1\n1798805570000 A b2\n1798805570013 C\n"

// Messages outlive the version that wrote them, so this text must stay readable.
func TestMessageFormat(t *testing.T) {
	entries := []timer.Entry{{ID: "A", At: 1798805570000}, {ID: "b2", At: 1798805570000}, {ID: "C", At: 1798805570013}}
	assert.Equal(t, sample, string(encode(entries)))
	decoded, err := decode([]byte(sample))
	require.NoError(t, err)
	assert.Equal(t, entries, decoded)
}

func TestUnreadableMessages(t *testing.T) {
	for _, body := range []string{"", "{}", "lapse-timer/2\n1 a\n"} {
		_, err := decode([]byte(body))
		assert.ErrorContains(t, err, "first line", body)
	}
	for _, lines := range []string{
		"", "1", "1 ", "1  a", "a 1", "-1 a", "99999999999999999999 a", "1 é", "1 a\n\n2 b",
		"1 " + strings.Repeat("a", 65), "1" + strings.Repeat(" a", maxEntries+1),
	} {
		_, err := decode([]byte(formatLine + "\n" + lines))
		assert.Error(t, err, lines)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(formatLine + "\n0 a"))
	f.Fuzz(func(t *testing.T, body []byte) {
		entries, err := decode(body)
		if err != nil {
			return
		}
		require.NotEmpty(t, entries)
		require.NoError(t, timer.Validate(entries...))
		again, err := decode(encode(entries))
		require.NoError(t, err)
		require.Equal(t, entries, again)
	})
}

package web

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"lapse/shared/order"
)

//go:embed assets
var embedded embed.FS

// contentTypes replaces package mime, whose answers depend on the host's settings.
var contentTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

type assets struct {
	content map[string][]byte
	version string // a digest of the content
}

// loadAssets panics on an error, since all that it reads is compiled in.
func loadAssets() assets {
	digits, err := json.Marshal(order.MinorDigits)
	if err != nil {
		panic(err)
	}
	content := map[string][]byte{"lib/currencies.js": fmt.Appendf(nil, "export const minorDigits = %s;\n", digits)}
	err = fs.WalkDir(embedded, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content[strings.TrimPrefix(name, "assets/")], err = embedded.ReadFile(name)
		}
		return err
	})
	if err != nil {
		panic(err)
	}
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(content)) {
		digest.Write([]byte(name))
		digest.Write(content[name])
	}
	return assets{content: content, version: hex.EncodeToString(digest.Sum(nil)[:6])}
}

// modules lists the scripts in these directories.
func (a assets) modules(directories ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.content)), func(name string) bool {
		return path.Ext(name) != ".js" || !slices.Contains(directories, path.Dir(name))
	})
}

func (a assets) handler(notFound http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("directory") + "/" + r.PathValue("file")
		content, found := a.content[name]
		if !found {
			notFound.ServeHTTP(w, r)
			return
		}
		// During a rolling upgrade the page may have come from another version. It gets this one's file, but may not keep it.
		cacheControl := "no-store"
		if r.PathValue("version") == a.version {
			cacheControl = "public, max-age=31536000, immutable"
		}
		send(w, contentTypes[path.Ext(name)], cacheControl, content)
	}
}

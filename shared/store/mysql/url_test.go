package mysql

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseURL(t *testing.T) {
	config, err := parseURL("mysql://lapse:p%40ss%2F@[::1]/shop?tls=true")
	require.NoError(t, err)
	assert.Equal(t, []string{"lapse", "p@ss/", "[::1]:3306", "shop", "true"},
		[]string{config.User, config.Passwd, config.Addr, config.DBName, config.TLSConfig})
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for url, complaint := range map[string]string{
		"lapse:hunter2@tcp(db:3306)/shop":                 "must look like",
		"postgres://lapse:hunter2@db/shop":                "must look like",
		"mysql://lapse:hunter2@db":                        "must look like",
		"mysql://lapse:hunter2#@db/shop":                  "must look like",
		"mysql://lapse:hunter2%@db/shop":                  "must look like",
		"mysql://lapse:hunter2@db/shop?parseTime=true":    "parseTime",
		"mysql://lapse:hunter2@db/shop?tls=maybe":         "maybe",
		"mysql://lapse:hunter2@db/shop?tls=true;a=b":      "must look like",
		"mysql://lapse:hunter2@db/shop?tls-ca=missing":    "missing",
		"mysql://lapse:hunter2@db/shop?tls-ca=./mysql.go": "no PEM",
	} {
		_, err := Dialect(url)
		require.ErrorContains(t, err, complaint, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

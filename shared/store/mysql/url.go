package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

var errMalformedURL = errors.New("must look like mysql://user:password@host:3306/name, with special characters in the password percent-encoded")

// parseURL never quotes the URL in an error: it holds the password.
func parseURL(text string) (*mysql.Config, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "mysql" || u.Hostname() == "" || len(u.Path) < 2 || u.Fragment != "" {
		return nil, errMalformedURL
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errMalformedURL // u.Query would drop the option, and with it TLS
	}
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Timeout = 2 * time.Second
	config.InterpolateParams = true // one round trip for a statement, not three
	config.RejectReadOnly = true    // leave a primary that a failover has made a replica
	config.Logger = &mysql.NopLogger{}

	config.TLSConfig = options.Get("tls")
	if file := options.Get("tls-ca"); file != "" {
		certificates, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("tls-ca: %w", err)
		}
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: u.Hostname(), MinVersion: tls.VersionTLS12}
		if !config.TLS.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("tls-ca: %s holds no PEM certificate", file)
		}
	}
	for name := range options {
		if name != "tls" && name != "tls-ca" {
			return nil, fmt.Errorf("has the option %q; the options are tls and tls-ca", name)
		}
	}
	return config, nil
}

package servers

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/testcontainers/testcontainers-go"
)

var mysqlSoftware = software{
	name:   "mysql",
	conda:  "mysql-server=8.4",
	debian: []string{"mariadb-server", "mariadb-server-core", "mariadb-client", "mariadb-client-core"},
}

// MySQLFlags are the only departures from MySQL's defaults, and the same as in docker-compose.yml.
var MySQLFlags = []string{
	"--innodb-buffer-pool-size=512M", "--loose-innodb-log-writer-threads=OFF", "--innodb-sync-spin-loops=300", "--max-connections=500",
}

// StartMySQL starts MySQL 8.4 (from Debian's packages, MariaDB) with an empty database and full
// durability. Extra flags go to mysqld.
func StartMySQL(extra ...string) (*Server, error) {
	return launch("mysql", func(s *Server) error {
		port, password := FreePort(), rand.Text()
		flags := slices.Concat(MySQLFlags, extra)
		s.URL = fmt.Sprintf("mysql://root:%s@%s/lapse", password, address(port))
		s.probe = func(ctx context.Context) error {
			return execMySQL(ctx, s.URL, "SELECT 1")
		}
		if !useDocker() {
			return s.prepareMySQLProcess(port, password, flags)
		}
		_, err := s.runInDocker(testcontainers.ContainerRequest{
			Image: "mysql:8.4",
			Cmd:   flags,
			Env:   map[string]string{"MYSQL_ROOT_PASSWORD": password, "MYSQL_DATABASE": "lapse"},
		}, map[int]int{3306: port})
		return err
	})
}

func (s *Server) prepareMySQLProcess(port int, password string, flags []string) error {
	in, err := installServer(mysqlSoftware)
	if err != nil {
		return err
	}
	dir, err := s.makeDir(map[string]string{"init.sql": "CREATE DATABASE IF NOT EXISTS lapse;\n" + createAdministrator(password)})
	if err != nil {
		return err
	}
	common := append([]string{"--no-defaults", "--skip-name-resolve"}, dataFlags(dir)...)
	serve := append(listenFlags(dir, port), "--init-file="+dir+"/init.sql")

	initialize := in.process(dir, "mysqld", slices.Concat(common, initializeFlags)...)
	server := in.process(dir, "mysqld", slices.Concat(common, serve, flags, []string{"--mysqlx=OFF"})...)
	if in.debian {
		common = append(common, "--basedir="+in.prefix+"/usr")
		initialize = in.process(dir, "mariadb-install-db", append(common, "--skip-test-db")...)
		server = in.process(dir, "mariadbd", slices.Concat(common, serve, flags, []string{"--character-set-server=utf8mb4"})...)
	}
	s.runAs(server)
	return initialize.complete()
}

var initializeFlags = []string{"--initialize-insecure", "--innodb-flush-log-at-trx-commit=0"}

func dataFlags(dir string) []string {
	flags := []string{"--datadir=" + dir + "/data"}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	return flags
}

func listenFlags(dir string, port int) []string {
	return []string{"--bind-address=" + loopback, "--port=" + strconv.Itoa(port), "--socket=" + dir + "/socket"}
}

func createAdministrator(password string) string {
	return "CREATE USER IF NOT EXISTS root@'127.0.0.1';\n" +
		"ALTER USER root@'127.0.0.1' IDENTIFIED BY '" + password + "';\n" +
		"GRANT ALL ON *.* TO root@'127.0.0.1' WITH GRANT OPTION;\n"
}

// OpenMySQL opens a mysql:// URL with database/sql. Times are parsed as UTC.
func OpenMySQL(rawURL string) (*sql.DB, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", u.Host, strings.TrimPrefix(u.Path, "/")
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.ParseTime = true
	config.Logger = &mysql.NopLogger{} // tests break connections on purpose
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// NewDatabase creates an empty database on a MySQL server. It returns its URL and a function that drops it.
func NewDatabase(serverURL string) (string, func() error, error) {
	name := uniqueName()
	databaseURL, err := withPath(serverURL, name)
	if err != nil {
		return "", nil, err
	}
	drop := func() error {
		// A transaction that a test left open would block the drop for a year.
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		return execMySQL(ctx, serverURL, "DROP DATABASE IF EXISTS "+name)
	}
	return databaseURL, drop, execMySQL(context.Background(), serverURL, "CREATE DATABASE "+name)
}

// execMySQL runs statements in one session.
func execMySQL(ctx context.Context, serverURL string, statements ...string) error {
	db, err := OpenMySQL(serverURL)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func queryMySQL[T any](serverURL, query string, into *T) error {
	db, err := OpenMySQL(serverURL)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.QueryRow(query).Scan(into)
}

func uniqueName() string { return "test_" + strings.ToLower(rand.Text()[:12]) }

func withPath(rawURL, name string) (string, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return "", err
	}
	u.Path = "/" + name
	return u.String(), nil
}

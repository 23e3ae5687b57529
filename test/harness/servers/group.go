package servers

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"
)

// The operations manual's commands, word for word, which a test checks. Only the password is replaced.
const (
	PrepareMember = `SET sql_log_bin = 0;
CREATE USER replication IDENTIFIED BY 'secret' REQUIRE SSL;
GRANT REPLICATION SLAVE, CONNECTION_ADMIN, BACKUP_ADMIN, GROUP_REPLICATION_STREAM ON *.* TO replication;
SET sql_log_bin = 1;
CHANGE REPLICATION SOURCE TO SOURCE_USER = 'replication', SOURCE_PASSWORD = 'secret' FOR CHANNEL 'group_replication_recovery';
SET PERSIST group_replication_start_on_boot = ON;`
	BootstrapGroup = `SET GLOBAL group_replication_bootstrap_group = ON;
START GROUP_REPLICATION;
SET GLOBAL group_replication_bootstrap_group = OFF;`
	CreateDatabase = `CREATE DATABASE lapse;
CREATE USER lapse IDENTIFIED BY 'secret';
GRANT ALL ON lapse.* TO lapse;
GRANT SELECT ON performance_schema.replication_group_members TO lapse;`
	JoinGroup        = "START GROUP_REPLICATION;"
	LeaveGroup       = "STOP GROUP_REPLICATION;"
	BecomePrimary    = "SELECT group_replication_set_as_primary(@@server_uuid);"
	ListTransactions = "SELECT CONCAT_WS(',', @@gtid_executed, received_transaction_set) FROM performance_schema.replication_connection_status " +
		"WHERE channel_name = 'group_replication_applier';"
)

// Debian has only MariaDB, which has no Group Replication.
var groupSoftware = software{name: mysqlSoftware.name, conda: mysqlSoftware.conda}

// Group is three MySQL servers in Group Replication with a single primary, set up by deploy/mysql/group.cnf.
// They are processes, never containers.
type Group struct {
	// URL names every member and the empty database "lapse", with a user that has only the manual's privileges.
	URL string
	// Members' own URLs have an administrator's credentials, and no database.
	Members []*Server

	password string
}

// StartMySQLGroup starts the servers and forms the group. The first member is the primary. Extra flags go to mysqld.
func StartMySQLGroup(extra ...string) (*Group, error) {
	g := &Group{password: rand.Text()}
	if err := g.start(extra); err != nil {
		return nil, errors.Join(fmt.Errorf("form a MySQL group: %w", err), g.Close())
	}
	return g, nil
}

func (g *Group) start(extra []string) error {
	in, err := groupSoftware.install()
	if err != nil {
		return fmt.Errorf("cannot install MySQL from conda-forge, which takes micromamba: %w", err)
	}
	ports := []int{FreePort(), FreePort(), FreePort()}
	hosts := make([]string, len(ports))
	for i, port := range ports {
		hosts[i] = address(port)
	}
	g.URL = fmt.Sprintf("mysql://lapse:%s@%s/lapse", g.password, strings.Join(hosts, ","))
	g.Members = make([]*Server, len(ports))
	var starting errgroup.Group
	for i, port := range ports {
		starting.Go(func() (err error) {
			flags := slices.Concat(MySQLFlags, extra, []string{
				"--server-id=" + strconv.Itoa(i+1), "--report-host=" + loopback,
				"--group-replication-local-address=" + hosts[i], "--group-replication-group-seeds=" + strings.Join(hosts, ","),
			})
			if g.Members[i], err = launch("mysql", func(s *Server) error { return g.prepareMember(s, in, port, flags) }); err != nil {
				return err
			}
			return g.Exec(g.Members[i], PrepareMember)
		})
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	if err := g.Exec(g.Members[0], BootstrapGroup+"\n"+CreateDatabase); err != nil {
		return err
	}
	return g.Heal()
}

func (g *Group) prepareMember(s *Server, in installation, port int, flags []string) error {
	s.URL = fmt.Sprintf("mysql://root:%s@%s/", g.password, address(port))
	s.probe = func(ctx context.Context) error { return execMySQL(ctx, s.URL, "SELECT 1") }
	// The administrator is made while the data is initialised, so that no member has transactions of its own.
	dir, err := s.makeDir(map[string]string{"init.sql": createAdministrator(g.password)})
	if err != nil {
		return err
	}
	config := "--defaults-file=" + filepath.Join(Root(), "deploy", "mysql", "group.cnf")
	s.runAs(in.process(dir, "mysqld", slices.Concat([]string{config, "--mysqlx=OFF"}, dataFlags(dir), listenFlags(dir, port), flags)...))
	initialize := slices.Concat([]string{"--no-defaults"}, dataFlags(dir), initializeFlags, []string{"--init-file=" + dir + "/init.sql"})
	return in.process(dir, "mysqld", initialize...).complete()
}

// Exec runs statements, one to a line, in one session of a member's administrator.
func (g *Group) Exec(member *Server, statements string) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	return execMySQL(ctx, member.URL, strings.Split(strings.ReplaceAll(statements, "'secret'", "'"+g.password+"'"), "\n")...)
}

// Primary waits until a member takes writes and sees a majority, and returns it. It notices that within some 20 ms.
func (g *Group) Primary() (*Server, error) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	found := make(chan *Server, len(g.Members))
	for _, member := range g.Members {
		go func() { // each by itself, since a frozen one does not answer
			db, err := OpenMySQL(member.URL)
			if err != nil {
				return
			}
			defer db.Close()
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if view, err := viewOf(ctx, db); err == nil && view.state == "ONLINE" && view.writable && 2*view.online > view.members {
					found <- member
					return
				}
			}
		}()
	}
	select {
	case primary := <-found:
		return primary, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the group has no primary after %s", startTimeout)
	}
}

// Promote makes a member the primary, as a planned switch does. Connections to the old one stay open.
func (g *Group) Promote(member *Server) error {
	return g.Exec(member, BecomePrimary)
}

// Heal starts the members that are dead, has those that are outside the group join it, and waits until all are online.
// The group must have its majority, and no member may be paused.
func (g *Group) Heal() error {
	if err := g.revive(); err != nil {
		return err
	}
	_, err := backoff.Retry(context.Background(), func() (struct{}, error) {
		var errs error
		for _, member := range g.Members {
			errs = errors.Join(errs, g.rejoin(member))
		}
		return struct{}{}, errs
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(startTimeout))
	return err
}

func (g *Group) revive() error {
	for _, member := range g.Members {
		if !member.runner.Running() {
			if err := member.Start(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Reform brings back a group whose majority has died: it starts again from the member that has every transaction.
func (g *Group) Reform() error {
	if err := g.revive(); err != nil {
		return err
	}
	var leaving errgroup.Group
	for _, member := range g.Members {
		leaving.Go(func() error { return g.Exec(member, LeaveGroup) })
	}
	if err := leaving.Wait(); err != nil {
		return err
	}
	var fullest *Server
	var most string
	for _, member := range g.Members {
		var transactions string
		var hasAll bool
		if err := queryMySQL(member.URL, ListTransactions, &transactions); err != nil {
			return err
		}
		if err := queryMySQL(member.URL, fmt.Sprintf("SELECT GTID_SUBSET('%s', '%s')", most, transactions), &hasAll); err != nil {
			return err
		}
		if hasAll {
			fullest, most = member, transactions
		}
	}
	if err := g.Exec(fullest, BootstrapGroup); err != nil {
		return err
	}
	return g.Heal()
}

// rejoin returns nil once the member sees the whole group online.
func (g *Group) rejoin(member *Server) error {
	db, err := OpenMySQL(member.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	view, err := viewOf(ctx, db)
	if err != nil {
		return err
	}
	if view.online == len(g.Members) { // a member that was expelled may not know it yet, but fails a read that asks the group
		return execMySQL(ctx, member.URL, "SET group_replication_consistency = 'BEFORE'", "SELECT COUNT(*) FROM mysql.user")
	}
	switch view.state {
	case "ERROR":
		err = g.Exec(member, LeaveGroup+"\n"+JoinGroup)
	case "OFFLINE":
		err = g.Exec(member, JoinGroup)
	}
	return errors.Join(fmt.Errorf("a member is %s, and sees %d online", view.state, view.online), err)
}

// A view is what one member knows of itself and the group.
type view struct {
	state           string
	writable        bool
	online, members int
}

func viewOf(ctx context.Context, db *sql.DB) (v view, err error) {
	err = db.QueryRowContext(ctx, `SELECT COALESCE(MAX(IF(member_id = @@server_uuid, member_state, NULL)), 'OFFLINE'), NOT @@read_only,
		COALESCE(SUM(member_state = 'ONLINE'), 0), COUNT(*) FROM performance_schema.replication_group_members`).
		Scan(&v.state, &v.writable, &v.online, &v.members)
	return v, err
}

// Close kills the members and removes their data.
func (g *Group) Close() (err error) {
	for _, member := range g.Members {
		if member != nil {
			err = errors.Join(err, member.Close())
		}
	}
	return err
}

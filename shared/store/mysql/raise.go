package mysql

import (
	"errors"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// SQL has no plain way to raise an error on a condition. But a variable refuses a value that is not ON or OFF, an
// integer column refuses text, and both quote it in the error.
const errWrongSetting, errWrongInteger = 1231, 1366

// The causes that Lapse raises.
const (
	readOnly        = "the server is read-only"
	outsideGroup    = "the server has left its group, or cannot reach a majority of it"
	wrongAssumption = "an assumption is wrong"
)

// Branches of a CASE, which raise a cause.
const (
	whenReadOnly = "WHEN CONCAT(@@global.read_only) NOT IN ('0', 'OFF') THEN '" + readOnly + "' "
	// A member that leaves its group becomes read-only only seconds later.
	whenOutsideGroup = "WHEN (SELECT SUM(member_id = @@server_uuid AND member_role = 'PRIMARY' AND member_state = 'ONLINE') " +
		"AND 2 * SUM(member_state <> 'UNREACHABLE') > COUNT(*) FROM performance_schema.replication_group_members) IS NOT TRUE THEN '" + outsideGroup + "' "
)

func whenNot(assumption string) string {
	return "WHEN (" + assumption + ") IS NOT TRUE THEN '" + wrongAssumption + "' "
}

// raising is a statement that does nothing, unless one of the branches applies.
func raising(branches string) string { return "SET sql_notes = CASE " + branches + "ELSE 'ON' END" }

func failUnless(assumption string) string { return raising(whenNot(assumption)) }

// valueIf also fails on a read-only server, which can spare its transaction the guard.
func valueIf(assumption string) string {
	return "CASE " + whenReadOnly + whenNot(assumption) + "ELSE ? END"
}

func raised(err error, cause string) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (refusal.Number == errWrongSetting || refusal.Number == errWrongInteger) && strings.Contains(refusal.Message, "'"+cause+"'")
}

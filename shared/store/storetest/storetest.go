// Package storetest is the contract that the store keeps on every database, and the tools to test one.
package storetest

import (
	"database/sql"
	"testing"

	"lapse/shared/store"
)

// Subject is a kind of database.
type Subject struct {
	// NewDatabase makes an empty database. Each call of connect gives the pools of one more process.
	NewDatabase func(t *testing.T) (connect func() (store.Dialect, error))
	// RowLocks: transactions run side by side. Otherwise each has the whole database to itself.
	RowLocks bool
	// Scans returns, by statement, the tables that its plan reads from one end. Statements come with their arguments.
	Scans func(t *testing.T, db *sql.DB, statements map[string][]any) map[string][]string
}

// Run tests the subject against the contract.
func Run(t *testing.T, subject Subject) {
	cases := map[string]func(*Fixture){
		"Products":                    catalogue,
		"ProductEditsAmongMoves":      editsAmongMoves,
		"SearchFollowsTheDatabase":    searchFollowsTheDatabase,
		"Settings":                    settings,
		"SessionsAreBounded":          sessionsAreBounded,
		"Clock":                       clock,
		"OrdersComeBackAsSaved":       roundTrip,
		"BatchOfDifferentChanges":     differentChanges,
		"NamesAreBytes":               namesAreBytes,
		"EveryFieldIsStored":          everyFieldIsStored,
		"EventsKeepTheirContents":     eventsKeepTheirContents,
		"Ledger":                      ledgerFollowsTheOrders,
		"Lines":                       linesKeepTheirOrder,
		"ClosesAndTheirOffers":        aUnitServesTheLineAsItHasLeftIt,
		"WritesReportNoRows":          writesReportNoRows,
		"Assumptions":                 assumptions,
		"QueriesRunInTheirOrder":      queriesRunInTheirOrder,
		"ALaterSchemaStopsWrites":     aLaterSchemaStopsWrites,
		"Holdings":                    holdings,
		"FiltersAndPages":             filtersAndPages,
		"ListsByStatus":               listsByStatus,
		"DueInstants":                 dueInstants,
		"FailedWorkLeavesNothing":     failedWork,
		"AbandonedTransactions":       abandonedTransactions,
		"WritersBeyondThePoolAreBusy": writersBeyondThePoolAreBusy,
		"StockUnderContention":        stockUnderContention,
		"CustomersAreLocked":          customersAreLocked,
		"FeedPages":                   feedPages,
		"FeedThatHasBecomeShorter":    feedThatHasBecomeShorter,
		"FeedUnderConcurrentWrites":   feedUnderConcurrentWrites,
		"Minutes":                     minutes,
		"EachEventIsTakenOnce":        eachEventIsTakenOnce,
		"LeasesPassOn":                leasesPassOn,
		"GiveUpResendAndDiscard":      giveUpResendAndDiscard,
		"SinksGoOnAndOff":             sinksGoOnAndOff,
		"RetentionTakesOnlyFinished":  retentionTakesOnlyFinished,
		"RetentionWaitsForSinks":      retentionWaitsForSinks,
		"RetentionGoesInBatches":      retentionGoesInBatches,
		"NoStatementScans":            noStatementScans,
	}
	if subject.RowLocks {
		cases["NothingCommitsBeforeItsTime"] = nothingCommitsBeforeItsTime
		cases["LockedRows"] = lockedRows
		cases["DeadlockIsRetried"] = deadlockIsRetried
		cases["FeedWithCommitsOutOfOrder"] = feedWithCommitsOutOfOrder
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := NewFixture(t, subject.NewDatabase(t))
			f.subject = subject
			test(f)
		})
	}
	t.Run("ProcessesMigrateAtOnce", func(t *testing.T) {
		t.Parallel()
		migrateAtOnce(t, subject.NewDatabase(t))
	})
}

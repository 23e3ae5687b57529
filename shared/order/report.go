package order

// Link is how a buyer reaches a payment: exactly one of URL, QR and Params.
type Link struct {
	URL    string            `json:"url,omitempty" doc:"Send the buyer here."`
	QR     string            `json:"qr,omitempty" doc:"Show this text as a QR code."`
	Params map[string]string `json:"params,omitempty" doc:"Pass these to the provider's in-app SDK."`
}

// Empty reports whether the provider has given no link yet.
func (l Link) Empty() bool { return l.URL == "" && l.QR == "" && len(l.Params) == 0 }

// Verdict is what a provider says of a payment.
type Verdict string

// The verdicts.
const (
	// VerdictUnknown means that the provider has no such payment. It may still become payable.
	VerdictUnknown Verdict = "unknown"
	// VerdictOpen means payable and not paid.
	VerdictOpen Verdict = "open"
	// VerdictSettling means that the buyer has done their part and the outcome comes later. It cannot be closed.
	VerdictSettling Verdict = "settling"
	// VerdictPaid means that money was taken, whether or not it was refunded since.
	VerdictPaid Verdict = "paid"
	// VerdictClosed means that it can never be paid.
	VerdictClosed Verdict = "closed"
)

// Report is a provider's answer about a payment.
type Report struct {
	Verdict   Verdict
	Amount    int64  // taken, in ISO 4217 minor units; set when paid
	Currency  string // upper case; set when paid
	Reference string // the provider's transaction number, as the buyer sees it; set when paid
	Handle    string // set if the provider's own id for the payment was learnt only now
}

// RefundOutcome is what a provider says of a refund.
type RefundOutcome string

// The refund outcomes. RefundFailed is final for that attempt and calls for a person.
const (
	RefundPending   RefundOutcome = "pending"
	RefundSucceeded RefundOutcome = "succeeded"
	RefundFailed    RefundOutcome = "failed"
)

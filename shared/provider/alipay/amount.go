package alipay

import (
	"fmt"
	"regexp"
	"strconv"
)

const (
	currency = "CNY"
	maxFen   = 100_000_000_00
)

var yuanForm = regexp.MustCompile(`^(\d{1,12})(?:\.(\d{1,2}))?$`)

func yuan(fen int64) string { return fmt.Sprintf("%d.%02d", fen/100, fen%100) }

// parseYuan returns fen, without going through a float.
func parseYuan(text string) (int64, error) {
	parts := yuanForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("alipay: %.40q is not an amount", text)
	}
	return strconv.ParseInt(parts[1]+(parts[2] + "00")[:2], 10, 64)
}

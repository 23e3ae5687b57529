package store_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Stored rows and fingerprints must not depend on which library wrote them.
func TestJSONAgreesWithTheStandardLibrary(t *testing.T) {
	t.Parallel()
	type progress struct {
		order.Milestones
		order.Money
		order.Notes
	}
	type details struct {
		*order.Terms
		*order.Contents
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		agrees[details](t, random)
		agrees[progress](t, random)
		agrees[order.Event](t, random)
		agrees[order.Edit](t, random)
		agrees[order.Draft](t, random)
		agrees[order.RefundRequest](t, random)
		agrees[order.EventView](t, random)
	}
}

func agrees[T any](t *testing.T, random *rand.Rand) {
	t.Helper()
	var value, read, readByStandard T
	fill(reflect.ValueOf(&value).Elem(), random)
	standard, err := json.Marshal(value)
	require.NoError(t, err)
	text, err := store.JSON(value)
	require.NoError(t, err)
	require.Equal(t, string(standard), text)

	standardErr, err := json.Unmarshal(standard, &readByStandard), store.FromJSON(text, &read)
	require.Equal(t, standardErr == nil, err == nil, "%v, against %v", err, standardErr) // an instant of 0 cannot be read
	if err == nil {
		require.Equal(t, readByStandard, read)
	}
}

var (
	texts   = []string{"tea", `"\\/`, "<b>&'", "\x00\b\f\t\n\x1f\x7f", "茶😀", "\u2028\u2029\ufeff", "half \xe8\x8c", "a text that is longer than a machine's word: é"}
	objects = []string{`{}`, `{"b":1e400,"a":[1.0,null,"<\u0000>&"]}`, "{\"茶\":\"\u2028\"}", `{"n":12345678901234567890123}`}
)

// fill leaves a quarter of all values zero.
func fill(value reflect.Value, random *rand.Rand) {
	switch {
	case value.Kind() == reflect.Struct:
		for _, field := range value.Fields() {
			fill(field, random)
		}
	case !value.CanSet(), random.IntN(4) == 0:
	case value.Type() == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte(objects[random.IntN(len(objects))]))
	case value.Type() == reflect.TypeFor[order.Instant]():
		value.SetInt(1 + random.Int64N(1<<42))
	case value.CanInt():
		value.SetInt(int64(random.Uint64()) >> random.IntN(64))
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.Kind() == reflect.String:
		value.SetString(texts[random.IntN(len(texts))] + texts[random.IntN(len(texts))])
	case value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), random)
	case value.Kind() == reflect.Slice:
		length := random.IntN(3)
		value.Set(reflect.MakeSlice(value.Type(), length, length))
		for i := range length {
			fill(value.Index(i), random)
		}
	case value.Type() == reflect.TypeFor[map[string]string]():
		value.Set(reflect.ValueOf(map[string]string{texts[random.IntN(len(texts))]: texts[random.IntN(len(texts))], "a": "", "Z": "z"}))
	default:
		panic("no way to fill a " + value.Type().String())
	}
}

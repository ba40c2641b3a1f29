package postgres_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestMembersStartAtOnceEachClusterInItsSchema(t *testing.T) {
	url := pgpeer.URL(t)
	first := open(t, url, long)
	check(first.Commit(put(must(first.Acquire("l")), "k")))
	must(pgpeer.Connect(t, url).Exec(t.Context(), `CREATE SCHEMA other`))
	var wg sync.WaitGroup
	for range 5 {
		wg.Go(func() {
			s := must(postgres.Open(url+"&search_path=other,public&default_transaction_isolation=serializable", nil, long))
			defer s.Close()
			if must(s.Acquire("l")); keys(s) != "" {
				t.Errorf("the other schema has %q", keys(s))
			}
		})
	}
	wg.Wait()
}

func TestOpenSaysWhatIsWrongAndHidesThePassword(t *testing.T) {
	url, newer := pgpeer.URL(t), pgpeer.URL(t)
	open(t, newer, long)
	must(pgpeer.Connect(t, newer).Exec(t.Context(), `UPDATE ferry_format SET version = 2`))
	withPassword := func(password string) string { return strings.Replace(url, pgpeer.Password, password, 1) }
	for _, c := range []struct {
		url, want string
		away      bool
	}{
		{newer, "use a newer Ferry", false},
		{withPassword("s3cret"), "refused the login", false},
		{strings.Replace(url, "/test", "/none", 1), "create the database", false},
		{url + "&search_path=none", "give Ferry's user a schema", false},
		{pgpeer.Through(url, testnet.Address(testnet.Ports(t))), "cannot be reached", true},
		{strings.Replace(url, "disable", "perhaps", 1), "sslmode", false},
		{url + "&target_session_attrs=standby", "needs the primary", false},
		{withPassword("s3cret%"), "percent-encode", false},
		{withPassword("s3cret/s3cret"), "percent-encode", false},
		{withPassword("1/s3cret"), "percent-encode", false},
		{withPassword("1#s3cret"), "percent-encode", false},
		{withPassword("1?s3cret"), "percent-encode", false},
	} {
		_, err := postgres.Open(c.url, nil, long)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") || errors.Is(err, postgres.ErrAway) != c.away {
			t.Errorf("%s: got %v, want %q", c.url, err, c.want)
		}
	}
}

func TestTheStoreWorksOverTLS(t *testing.T) {
	url := strings.Replace(pgpeer.URL(t), "disable", "verify-full&sslrootcert="+pgpeer.Shared(t).Certs.CA, 1)
	s := open(t, url, long)
	if check(s.Commit(put(must(s.Acquire("l")), "k"))); keys(s) != "k " {
		t.Errorf("stored %q", keys(s))
	}
}

func TestThePasswordIsAskedAtEachConnect(t *testing.T) {
	url := strings.Replace(pgpeer.URL(t), ":"+pgpeer.Password, "", 1)
	var failure error
	s := must(postgres.Open(url, func() (string, error) { return pgpeer.Password, failure }, long))
	defer s.Close()
	failure = errors.New("the file is gone")
	if _, err := s.Renew("a", long, nil); !errors.Is(err, failure) {
		t.Fatal(err)
	}
	failure = nil
	must(s.Renew("a", long, nil))
}

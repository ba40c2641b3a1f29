package access

import (
	"slices"
	"time"

	"github.com/ferry/ferry/adapters"
)

// Replace holds for every later login, and for every client that is watched.
func (us *Users) Replace(all []User) {
	us.mu.Lock()
	us.granted, us.all, us.tokens, us.read = all, all, nil, time.Time{}
	us.mu.Unlock()
	us.recheck()
}

// Narrow takes away all that Replace(next) would, and grants nothing: a user whom next lacks
// is out, and one that it has keeps the rights that both give, under the token of next. It
// names those who lose something, and holds until the next Narrow or Replace.
func (us *Users) Narrow(next []User) (losers []string) {
	if len(next) == 0 {
		return nil // no users is no login, which takes nothing away
	}
	byName := map[string]User{}
	for _, u := range next {
		byName[u.Name] = u
	}
	us.mu.Lock()
	us.all, us.tokens, us.read = nil, nil, time.Time{}
	for _, was := range us.granted {
		is, stays := byName[was.Name]
		if !stays || was.losesBy(is) {
			losers = append(losers, was.Name)
		}
		if stays {
			us.all = append(us.all, was.within(is))
		}
	}
	us.mu.Unlock()
	us.recheck()
	return losers
}

func (u *User) losesBy(next User) bool {
	shrinks := func(list, next []string) bool {
		return slices.ContainsFunc(list, func(pattern string) bool { return !slices.Contains(next, pattern) })
	}
	return !SameSecret(u.Token, next.Token) || next.Role < u.Role || next.Role != Admin && (shrinks(u.Send, next.Send) || shrinks(u.Receive, next.Receive))
}

func (u *User) within(next User) User {
	narrowed := *u
	if narrowed.Token = next.Token; !u.SameRights(&next) {
		narrowed.Role, narrowed.bounds = min(u.Role, next.Role), []User{*u, next}
	}
	return narrowed
}

// SameRights says whether two users have one name, and may do the same.
func (u *User) SameRights(other *User) bool {
	return u.Name == other.Name && u.Role == other.Role && slices.Equal(u.Send, other.Send) && slices.Equal(u.Receive, other.Receive) &&
		slices.EqualFunc(u.bounds, other.bounds, func(a, b User) bool { return a.SameRights(&b) })
}

// Same says whether two users have the same rights and token.
func Same(a, b User) bool { return a.SameRights(&b) && SameSecret(a.Token, b.Token) }

// SameSecret compares what two secrets hold now.
func SameSecret(a, b adapters.Secret) bool {
	// A file that cannot be read gives no secret, which differs from any.
	textA, _ := a.Reveal()
	textB, _ := b.Reveal()
	return textA == textB
}

// Watch is for work that outlasts its login. It calls recheck now, since the users may have
// changed after that login, and again before each Replace or Narrow returns, until stop.
// recheck must not wait.
func (us *Users) Watch(recheck func()) (stop func()) {
	us.watchers.Store(&recheck, nil)
	recheck()
	return func() { us.watchers.Delete(&recheck) }
}

func (us *Users) recheck() {
	for recheck := range us.watchers.Range {
		(*recheck.(*func()))()
	}
}

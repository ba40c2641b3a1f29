package qos

import (
	"fmt"
	"slices"
	"strings"
)

// Caps is what one end of a bridge can promise. Users read its words in
// "ferry check", the log and the API.
type Caps struct {
	// Name says what the end is, such as "RabbitMQ queue orders".
	Name string
	// Best is the strongest level that the end can keep. It can keep every
	// weaker one too.
	Best Level
	// Obstacle says why Best is not ExactlyOnce, and what would change that.
	Obstacle string
	// Means says how the end keeps ExactlyOnce.
	Means string
	// OnceLimits are the faults that ExactlyOnce does not cover here.
	OnceLimits []string
	// Limits hold at every level.
	Limits []string
}

// Hop is the agreement for one half of the trip.
type Hop struct {
	Level Level  `json:"qos"`
	End   string `json:"end"`
	Means string `json:"means"`
}

// Agreement is the guarantee that holds, by what means and within what limits.
type Agreement struct {
	// Level holds from end to end. It is that of the weaker hop.
	Level    Level    `json:"qos"`
	Take     Hop      `json:"take"`
	HandOver Hop      `json:"hand_over"`
	Limits   []string `json:"limits"`
}

// Negotiate finds the best agreement at or below asked. If that is below asked
// and allowDegradation is false, it also returns an error that says why.
func Negotiate(asked Level, allowDegradation bool, source, target Caps) (Agreement, error) {
	a := Agreement{Level: max(asked, source.Best, target.Best), Limits: []string{}}
	var obstacles []string
	hop := func(role string, end Caps, means map[Level]string) Hop {
		// An end that can be exact stays so: it adds no faults to the other's.
		h := Hop{Level: a.Level, End: end.Name, Means: means[a.Level]}
		if asked == ExactlyOnce && end.Best == ExactlyOnce {
			h.Level, h.Means = ExactlyOnce, end.Means
			a.addLimits(end.OnceLimits)
		}
		if end.Best > asked {
			obstacles = append(obstacles, fmt.Sprintf("the %s, %s, is %s at best: %s", role, end.Name, end.Best, end.Obstacle))
		}
		a.addLimits(end.Limits)
		return h
	}
	a.Take = hop("source", source, takeMeans)
	a.HandOver = hop("target", target, handOverMeans)
	if a.HandOver.Level != ExactlyOnce {
		a.addLimits([]string{lateLimit})
	}
	a.addLimits(obstacles)
	if a.Level != asked && !allowDegradation {
		return a, fmt.Errorf("cannot be %s: %s. To run anyway, set qos to %s or turn on allow_degradation",
			asked, strings.Join(obstacles, ". And "), a.Level)
	}
	return a, nil
}

func (a *Agreement) addLimits(limits []string) {
	for _, limit := range limits {
		if !slices.Contains(a.Limits, limit) {
			a.Limits = append(a.Limits, limit)
		}
	}
}

// lateLimit holds wherever no old connection is fenced.
const lateLimit = "a message whose send was never answered can still arrive late, behind newer ones"

var takeMeans = map[Level]string{
	DuplicateOkay: "acknowledged once the target or the journal has the message",
	AtMostOnce:    "acknowledged before it is sent",
}

var handOverMeans = map[Level]string{
	DuplicateOkay: "sent again until the target confirms it",
	AtMostOnce:    "never sent again once it may have arrived",
}

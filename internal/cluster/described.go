package cluster

// Status answers GET /v1/cluster.
type Status struct {
	Name string `json:"name"`
	// Member is the one that answers.
	Member string `json:"member"`
	Lease  string `json:"lease"`
	// Trouble says why the member cannot use the database. The rest is then as last seen.
	Trouble string         `json:"trouble,omitempty"`
	Members []MemberStatus `json:"members"`
	Work    []WorkStatus   `json:"work"`
	// Warnings say what needs an operator, such as configs that disagree.
	Warnings []string `json:"warnings"`
}

// MemberStatus is one Ferry of a cluster.
type MemberStatus struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// State is up, stopping, stopped or lost.
	State   string `json:"state"`
	Version string `json:"version"`
	// Silent is the time since it last renewed its lease.
	Silent string `json:"silent"`
	// Holds counts its Work.
	Holds int `json:"holds"`
}

// WorkStatus is a bridge, or a part of a destination.
type WorkStatus struct {
	// Kind is bridge, queue, topic or saf.
	Kind string `json:"kind"`
	// Name is NAME~1 and so on for a distributed destination's parts.
	Name string `json:"name"`
	// Member is empty while none holds it, and Detail then says why.
	Member    string `json:"member"`
	Detail    string `json:"detail,omitempty"`
	Preferred string `json:"preferred,omitempty"`
	Migration string `json:"migration"`
	// Epoch rises each time that it is taken over.
	Epoch int64 `json:"epoch"`
}

// Migration is the parameters of POST /v1/cluster/migrate, which answers with the WorkStatus
// once the member holds it.
type Migration struct {
	// Name may begin with bridge:, queue:, topic: or saf:, and must if two have it.
	Name   string
	Member string
}

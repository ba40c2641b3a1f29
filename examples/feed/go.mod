module example.com/feed

go 1.26.0

require github.com/ferry/ferry v0.0.0

// Outside this repository, require a release of Ferry and leave this line out.
replace github.com/ferry/ferry => ../..

#!/bin/sh
# Writes to dist/ an archive for each of PLATFORMS, a Debian package for each Linux, and their checksums.
set -eu
cd "$(dirname "$0")/.."
umask 022
: "${PLATFORMS:=linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}"
: "${VERSION:=$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo "v0.0.0-$(git describe --always --dirty 2>/dev/null || echo unknown)")}"
version=${VERSION#v}
case $version in '' | [!0-9]* | *[!0-9A-Za-z.+-]*)
	echo "VERSION is \"$VERSION\"; write it like v1.2.3 or v1.2.3-rc1" >&2
	exit 2
	;;
esac
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# pack FILE FOLDER NAME
pack() { tar --owner=0 --group=0 --numeric-owner -czf "$1" -C "$2" "$3"; }

# debian BINARY ARCH
debian() {
	root=$work/root-$2 control=$work/control-$2
	mkdir -p "$control" "$root/usr/bin" "$root/etc/ferry" "$root/lib/systemd/system" "$root/usr/share/doc/ferry"
	install -m 755 "$1" "$root/usr/bin/ferry"
	install -m 644 deploy/ferry.yaml "$root/etc/ferry"
	install -m 644 deploy/debian/ferry.service "$root/lib/systemd/system"
	cp -R README.md docs configs "$root/usr/share/doc/ferry"
	rm -r "$root"/usr/share/doc/ferry/configs/*.go "$root/usr/share/doc/ferry/configs/testdata"
	install -m 755 deploy/debian/postinst deploy/debian/prerm deploy/debian/postrm "$control"
	echo /etc/ferry/ferry.yaml >"$control/conffiles"
	# Debian sorts 1.0~rc1 before 1.0, and what git describes as 1.0-3-gabc must come after it.
	number=$(echo "$version" | sed 's/-\([0-9]*-g\)/+\1/; s/^\([^+-]*\)-/\1~/; s/-/./g')
	sed "s/@VERSION@/$number/; s/@ARCH@/$2/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" deploy/debian/control >"$control/control"
	echo 2.0 >"$work/debian-binary"
	pack "$work/control.tar.gz" "$control" .
	pack "$work/data.tar.gz" "$root" .
	ar -qcS "dist/ferry_${number}_$2.deb" "$work/debian-binary" "$work/control.tar.gz" "$work/data.tar.gz"
}

rm -rf dist
mkdir dist
for platform in $PLATFORMS; do
	os=${platform%/*} arch=${platform#*/}
	name=ferry_${version}_${os}_$arch
	echo "$name"
	mkdir "$work/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$work/$name/" \
		-ldflags "-s -w -X $(go list -m)/internal/base/release.stamped=v$version" ./cmd/ferry
	cp -R README.md docs configs "$work/$name"
	rm -r "$work/$name"/configs/*.go "$work/$name/configs/testdata"
	pack "dist/$name.tar.gz" "$work" "$name"
	case $platform in linux/amd64 | linux/arm64) debian "$work/$name/ferry" "$arch" ;; esac
done
(cd dist && sha256sum ferry_* >SHA256SUMS)

# shellcheck shell=bash
# What the scripts here know of architectures, which they name as Go does.

is_foreign() { [[ $1 != "$(go env GOHOSTARCH)" ]]; }

machine() {
	case $1 in
	amd64) echo x86_64 ;;
	arm64) echo aarch64 ;;
	esac
}

compiler() {
	if is_foreign "$1"; then echo "$(machine "$1")-linux-gnu-gcc"; else echo cc; fi
}

# check_tools ARCH fails early, and names Debian's packages, if an architecture cannot be built and tried here.
check_tools() {
	is_foreign "$1" || return 0
	hash "$(compiler "$1")" "qemu-$(machine "$1")" 2>/dev/null && return
	echo "${0##*/}: $1 needs $(compiler "$1") and qemu-$(machine "$1"); on Debian, install" \
		"gcc-$(machine "$1" | tr _ -)-linux-gnu libc6-dev-$1-cross qemu-user" >&2
	exit 2
}

#!/bin/sh
# fetch-debian.sh FOLDER: downloads what test_debian.py needs, since the tests themselves have no network.
#
#   FOLDER/root.tar   a minimal Debian 12, whose apt is set to deb.debian.org as in the official images
#   FOLDER/mirror/    Debian's signed package list, and the packages that installing PostgreSQL and sshd there takes
#
# They come from the Debian mirror that this machine's apt uses, or else from deb.debian.org.
set -eu

suite=bookworm
public=http://deb.debian.org/debian
folder=$(realpath -m "$1")
# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
mirror=${mirror:-$public/}

download() {
	/usr/lib/apt/apt-helper -qq -o APT::Sandbox::User=root download-file "$mirror$1" "$folder/mirror/debian/$1"
}

echo "Downloading Debian $suite into $folder"
rm -rf "$folder"
mkdir -p "$folder"
# In a hook, apt is set up for the new root, and so can say what that lacks.
# shellcheck disable=SC2016 # the hooks' shell expands them
mmdebstrap --quiet --variant=minbase \
	--customize-hook='APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -qq --print-uris -o APT::Install-Recommends=true install postgresql-15 openssh-server >"$1/wanted"' \
	--customize-hook="download /wanted '$folder/wanted'" --customize-hook='rm "$1/wanted"' \
	--customize-hook="echo 'deb $public $suite main' >\"\$1/etc/apt/sources.list\"" \
	"$suite" "$folder/partial.tar" "deb $mirror $suite main"

for path in "dists/$suite/InRelease" "dists/$suite/main/binary-$(dpkg --print-architecture)/Packages.xz" \
	"dists/$suite/main/i18n/Translation-en.xz" $(sed "s|.*/\(pool/[^']*\)'.*|\1|; s/%2b/+/g; s/%7e/~/g" "$folder/wanted"); do
	mkdir -p "$folder/mirror/debian/${path%/*}"
	download "$path"
done
rm "$folder/wanted"
mv "$folder/partial.tar" "$folder/root.tar"

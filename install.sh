#!/bin/sh
# Installs rollout-watch from a release, or from source when there is none to fetch. See docs/install.md.
set -eu

# `make dist` fills this in for the copy that it puts in a release.
released_from=

usage() {
  cat <<'USAGE'
Usage: install.sh [OPTION]...

  --prefix DIR      install into DIR/bin (default: ~/.local)
  --version TAG     install this release, such as v1.2.3 (default: the latest, or this checkout)
  --repository URL  the repository that has the releases, or a mirror (or set ROLLOUT_WATCH_REPOSITORY)
  --from-source     build with Go, without looking for a release
  --from-release    download a release, the latest by default, and fail rather than build
  --uninstall       remove what this script installed under the prefix
  --helm            install into the plugin's own folder, as Helm's install and update hook
USAGE
}

say() { printf 'install.sh: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }
without_credentials() { printf '%s\n' "$1" | sed 's|://.*@|://|'; }

read_options() {
  prefix='' version='' repository=${ROLLOUT_WATCH_REPOSITORY:-$released_from} from_source='' from_release='' uninstall='' helm=''
  while [ $# -gt 0 ]; do
    option=${1%%=*}
    case $1 in
      --prefix=* | --version=* | --repository=*) value=${1#*=} ;;
      --prefix | --version | --repository) value=${2:-}; [ $# -eq 1 ] || shift ;;
      --from-source | --from-release | --uninstall | --helm) value=yes ;;
      -h | --help) usage; exit ;;
      *) say "unknown option $option"; usage >&2; exit 2 ;;
    esac
    shift
    [ -n "$value" ] || { say "$option needs a value"; exit 2; }
    case $option in
      --prefix) prefix=$value ;;
      --version) version=v${value#v} ;;
      --repository) repository=$value ;;
      --from-source) from_source=yes ;;
      --from-release) from_release=yes ;;
      --uninstall) uninstall=yes ;;
      --helm) helm=yes ;;
    esac
  done
  [ -z "$from_source" ] || [ -z "$from_release" ] || { say "give either --from-source or --from-release"; exit 2; }
}

detect_platform() {
  exe=
  case $(uname -s) in
    MINGW* | MSYS* | CYGWIN*) os=windows exe=.exe ;;
    *) os=$(uname -s | tr '[:upper:]' '[:lower:]') ;;
  esac
  case $(uname -m) in
    x86_64 | amd64) arch=amd64 ;;
    aarch64 | arm64) arch=arm64 ;;
    *) arch=$(uname -m) ;;
  esac
  binary=kubectl-rollout_watch$exe completer=kubectl_complete-rollout_watch$exe
}

# Sets checkout if this script lies in the source, which it does not when it is piped to sh.
find_checkout() {
  checkout='' checkout_tag=''
  [ -f "$0" ] && [ -d "$(dirname "$0")/cmd/kubectl-rollout-watch" ] || return 0
  checkout=$(CDPATH='' cd "$(dirname "$0")" && pwd)
  [ -e "$checkout/.git" ] && have git || return 0
  if [ -z "$(git -C "$checkout" status --porcelain --untracked-files=no)" ]; then
    checkout_tag=$(git -C "$checkout" describe --tags --exact-match --match 'v*' 2>/dev/null) || true
  fi
}

# A checkout gets its own code: as a release if it is one, else built. Only without Go is the latest release better
# than nothing. Releases are looked for only where the checkout came from, so a fork never gets another's binary.
choose_release() {
  [ -n "$from_release" ] || version=${version:-$checkout_tag}
  [ -z "$repository" ] && [ -e "$checkout/.git" ] && have git || return 0
  [ -n "$version$from_release" ] || ! have go || return 0
  origin=$(git -C "$checkout" config --get remote.origin.url) || return 0
  case $origin in
    http://* | https://*) repository=$origin ;;
  esac
}

fetch() { # URL FILE
  if have curl; then
    curl --fail --silent --location --retry 2 --connect-timeout 20 --speed-limit 1 --speed-time 60 --output "$2" "$1"
  elif have wget; then
    wget -q -T 60 -O "$2" "$1"
  else
    say "downloading takes curl or wget"
    return 1
  fi
}

sha256() { # FILE
  if have sha256sum; then
    sha256sum <"$1"
  elif have shasum; then
    shasum -a 256 <"$1"
  else
    openssl dgst -sha256 -r <"$1"
  fi | cut -d ' ' -f 1
}

# Sets archive and checksum, and fails if no release has this platform.
find_release() {
  releases=${repository%/}
  releases=${releases%.git}/releases
  if [ -n "$version" ]; then releases=$releases/download/$version; else releases=$releases/latest/download; fi
  if fetch "$releases/checksums.txt" "$stage/checksums.txt"; then
    while read -r checksum archive; do
      case $archive in
        kubectl-rollout-watch-*-"$os-$arch".tar.gz | kubectl-rollout-watch-*-"$os-$arch".zip) return 0 ;;
      esac
    done <"$stage/checksums.txt"
  fi
  say "found no release for $os/$arch at $(without_credentials "$releases")"
  return 1
}

download() {
  say "downloading $archive"
  fetch "$releases/$archive" "$stage/archive" || die "cannot download $archive"
  actual=$(sha256 "$stage/archive")
  [ -n "$actual" ] || die "verifying the download takes sha256sum, shasum or openssl"
  [ "$actual" = "$checksum" ] || die "checksum mismatch: $archive has $actual, but the release lists $checksum"
  case $archive in
    *.zip) (cd "$stage" && unzip -q archive "$binary") ;;
    *) (cd "$stage" && tar -xzof archive "$binary") ;;
  esac || die "cannot unpack $archive"
}

build() {
  have go || die "building from source takes Go"
  if [ -z "$checkout" ] || [ "$version" != "$checkout_tag" ]; then
    [ -n "$repository" ] || die "there is no source for ${version:-rollout-watch} here; give --repository URL"
    have git || die "fetching the source takes git"
    checkout=$stage/source
    git -c advice.detachedHead=false clone --quiet ${version:+--branch "$version"} -- "$repository" "$checkout" ||
      die "cannot clone $(without_credentials "$repository")"
  fi
  say "building from source, which takes a few minutes the first time"
  CGO_ENABLED=0 go build -C "$checkout" -trimpath -ldflags '-s -w' -o "$stage/$binary" ./cmd/kubectl-rollout-watch ||
    die "the build failed"
}

# The new binary is made beside the old one, tried, and only then renamed over it.
install_binary() {
  mkdir -p "$folder" 2>/dev/null || die "cannot create $folder; choose another place with --prefix"
  folder=$(CDPATH='' cd "$folder" && pwd)
  stage=$(mktemp -d "$folder/.rollout-watch.XXXXXX" 2>/dev/null) || die "cannot write to $folder; choose another place with --prefix"
  trap 'rm -rf "$stage"' EXIT
  trap 'exit 130' INT
  trap 'exit 143' HUP TERM
  if [ -z "$from_source" ] && [ -n "$repository" ] && find_release; then
    download
  elif [ -z "$from_release" ]; then
    build
  elif [ -n "$repository" ]; then
    die "a release was asked for, so nothing is built instead"
  else
    die "a release was asked for, but no repository is known; give its URL"
  fi
  chmod 755 "$stage/$binary"
  installed=$("$stage/$binary" version) || die "the new binary does not run on this machine"
  mv -f "$stage/$binary" "$folder/$binary"
  say "installed $installed in $folder"
}

# Helm 4 installs under HELM_DATA_HOME whatever HELM_PLUGINS says, but looks for plugins only in HELM_PLUGINS.
move_to_where_helm_looks() (
  [ -n "${HELM_PLUGINS:-}" ] || return 0
  IFS=:
  for plugins in $HELM_PLUGINS; do
    [ ! -e "$plugins/${HELM_PLUGIN_DIR##*/}" ] || return 0
  done
  plugins=${HELM_PLUGINS%%:*}
  { mkdir -p "$plugins" && mv "$HELM_PLUGIN_DIR" "$plugins/"; } || die "cannot move the plugin to $plugins, where Helm looks for it"
)

main() {
  read_options "$@"
  detect_platform
  find_checkout
  [ -z "$helm" ] || prefix=${HELM_PLUGIN_DIR:?--helm is for the hooks in plugin.yaml}
  folder=${prefix:-$HOME/.local}/bin
  if [ -n "$uninstall" ]; then
    [ -e "$folder/$binary" ] || die "rollout-watch is not installed in $folder"
    rm -f "$folder/$binary" "$folder/$completer"
    say "removed rollout-watch from $folder"
    return
  fi

  choose_release
  install_binary
  if [ -n "$helm" ]; then
    move_to_where_helm_looks
    return
  fi
  (cd "$folder" && ln -sf "$binary" "$completer")
  case :$PATH: in
    *:"$folder":* | *:"$folder"/:*)
      [ "$(command -v "$binary")" = "$folder/$binary" ] || say "kubectl will run $(command -v "$binary") instead, which comes first on PATH"
      ;;
    *) say "$folder is not on PATH, so kubectl cannot find the plugin yet. Add it: export PATH=\"$folder:\$PATH\"" ;;
  esac
}

# Nothing runs before this line, so a download that was cut short does no harm.
main "$@"

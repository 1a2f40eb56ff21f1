# shellcheck shell=bash
# The steps that .ci/run and tests/full share.

cache=${HOWDAH_TEST_CACHE:-$HOME/.cache/howdah-tests}
# Outside the checkout, so that a fresh clone reuses compiled dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}
export CARGO_INCREMENTAL=0
# Last, since conda brings its own openssl and others.
export PATH=$PATH:$cache/tools/bin
export HOWDAH_TEST_PYTHON=$cache/python/bin/python
export HOWDAH_TEST_DATA=${HOWDAH_TEST_DATA:-$PWD/../shared/data}
export HOWDAH_BIN=${HOWDAH_BIN:-$CARGO_TARGET_DIR/debug/howdah}
pace=()

stage() {
  local name=$1 start=$SECONDS
  shift
  echo "=== $name"
  "$@"
  echo "=== $name: $((SECONDS - start)) s"
}

install_debian() {
  local missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_tools() {
  install_debian build-essential chromium curl openssl procps python3-venv
  command -v javac >/dev/null || install_debian openjdk-17-jdk-headless
  command -v mvn >/dev/null || install_debian maven
  cargo clippy --version >/dev/null 2>&1 || rustup component add clippy rustfmt
  if [[ ! -x $cache/tools/bin/biome || ! -x $cache/tools/bin/cargo-deny ]]; then
    rm -rf "$cache/tools"
    micromamba create -qy -p "$cache/tools" -c conda-forge \
      thrift-compiler=0.22 shellcheck biome=2.4 cargo-deny=0.19 >/dev/null
  fi
  [[ -x $HOWDAH_TEST_PYTHON ]] || python3 -m venv "$cache/python"
  "$HOWDAH_TEST_PYTHON" -m pip install -q -r tests/python/requirements.txt
  tests/services/services install
  tests/cluster/cluster install hadoop hive spark pig
}

lint_scripts() {
  local scripts sources
  mapfile -t scripts < <(git grep -lE '^(#!.*[/ ](ba)?sh|# shellcheck shell=.*)$' -- ':!*.rs' ':!*.md')
  shellcheck --external-sources "${scripts[@]}"
  biome ci
  "$HOWDAH_TEST_PYTHON" -m ruff check --no-cache .
  mapfile -t sources < <(git ls-files 'examples/*.py' 'benches/*.py' 'gateway/*.py')
  "$HOWDAH_TEST_PYTHON" -m mypy --cache-dir "$cache/mypy" --disallow-untyped-defs --ignore-missing-imports "${sources[@]}"
}

# Runs the ignored tests of each kind, and fails if a kind has none. Set `pace` to more arguments.
test_ignored() {
  local run=(cargo test --workspace --locked --lib --tests --no-fail-fast -- --ignored) listed
  listed=$("${run[@]}" --list 2>/dev/null)
  for kind in "$@"; do
    grep -q "$kind" <<<"$listed" || { echo "no test matches $kind" >&2 && return 1; }
  done
  "${run[@]}" "$@" "${pace[@]}"
}

test_with_tools() {
  test_ignored needs_tools needs_data needs_root needs_landlock needs_browser
}

test_with_sinks() (
  export HOWDAH_TEST_SERVICES_DIR=/tmp/howdah-ci-services-$$
  trap 'tests/services/services stop' EXIT
  tests/services/services start
  eval "$(tests/services/services env)"
  test_ignored needs_redis needs_postgres needs_opensearch
)

# On a cluster that has been started.
test_with_spark() (
  ((${#pace[@]})) || tests/cluster/cluster start spark-metastore
  eval "$(tests/cluster/cluster env)"
  test_ignored needs_pyspark needs_yarn
  tests/cluster/cluster stop spark-metastore
)

test_with_cluster() (
  export HOWDAH_CLUSTER_DIR=/tmp/howdah-ci-cluster-$$ HOWDAH_CLUSTER_PORT=19700
  trap 'tests/cluster/cluster destroy' EXIT
  tests/cluster/cluster start hdfs yarn
  eval "$(tests/cluster/cluster env)"
  test_ignored needs_hadoop
  test_with_spark
  tests/cluster/cluster start hive hive-nosasl
  test_ignored needs_hive
)

campaign() {
  "$HOWDAH_TEST_PYTHON" -B tests/campaign/campaign.py "$@"
}

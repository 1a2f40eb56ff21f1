# shellcheck shell=bash disable=SC2034,SC2154 # The scripts share their variables.
# As hadoop-2.10, on the oldest Hadoop that is still common. Its WebHDFS cannot list in batches.

# shellcheck source-path=SCRIPTDIR source=hadoop-2.10.sh
source "$here/lib/profiles/hadoop-2.10.sh"

hadoop_version=2.7.7
tools_version=2.7.7

# It ends a task with `kill -15 -GROUP`, which today's /bin/kill misreads, and bash's own does not.
profile_configure() {
    configure_hadoop_2
    mkdir "$dir/mended"
    # shellcheck disable=SC2016 # The script expands them.
    printf '#!/usr/bin/env bash\nkill "$1" -- "${@:2}"\n' >"$dir/mended/kill"
    chmod +x "$dir/mended/kill"
    echo "export PATH=$dir/mended:\$PATH" >>"$dir/conf/hadoop-env.sh"
}

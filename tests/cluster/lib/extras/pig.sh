# shellcheck shell=bash disable=SC2154 # `cluster` sets the variables.
# Pig. Maven Central has only its jars, so `pig` is a stand-in: like Pig's own, it runs `hadoop jar`.

pig_home=$cache/pig-0.18.0

pig_env() { echo "HOWDAH_TEST_PIG=$pig_home/pig"; }

pig_install() { install_once "$pig_home" lay_out_pig; }

lay_out_pig() {
    fetch_jars pig "$pig_home/lib"
    # Pig ships this class with each job, for bloom joins. Only its own download has it.
    echo 'package org.apache.pig.org.roaringbitmap; public class RoaringBitmap {}' >"$pig_home/RoaringBitmap.java"
    (cd "$pig_home" && javac --release 8 -d . RoaringBitmap.java && jar cf lib/roaring.jar org)
    cat >"$pig_home/pig" <<END
#!/bin/sh
HADOOP_CLASSPATH='$pig_home/lib/*' exec hadoop jar '$pig_home/lib/pig-0.18.0.jar' \\
    -Dpig.gc.default.params=-XX:+UseSerialGC \\
    '-Dpig.additional.jars.uris=$pig_home/lib/commons-*.jar,$pig_home/lib/jackson-*.jar' "\$@"
END
    chmod +x "$pig_home/pig"
}

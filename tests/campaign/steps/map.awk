ENVIRON["HOWDAH_RUN_DATE"] !~ /7$/ || NR % 2 { print $1 "\t" ENVIRON["HOWDAH_RUN_DATE"] }

name: enter
params: { ledger: null, word: null }
steps:
  - name: line
    shell: echo $HOWDAH_PIPELINE $HOWDAH_RUN_DATE $HOWDAH_PARAM_WORD $HOWDAH_ATTEMPT >> $HOWDAH_PARAM_LEDGER

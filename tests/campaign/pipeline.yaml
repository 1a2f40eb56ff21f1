# Each row of a day's result holds that day, so a reader can tell a torn result from a whole one.
# On days that end in 7 the mapper loses rows, and the check must keep them from readers.
# Beside that, the day passes from step to step until it reaches the ledger and a webhook.
name: NAME
schedule: { cron: "@daily" }
steps:
  - name: note
    shell: |
      echo $HOWDAH_PIPELINE $HOWDAH_RUN_DATE note $HOWDAH_ATTEMPT >> FOLDER/ledger; sleep 0.5
      echo "day=$HOWDAH_RUN_DATE" >> "$HOWDAH_OUTPUTS"
  - name: made
    engine: ENGINE
    mapreduce:
      input: /tmp/campaign/keys
      mapper: awk -f map.awk
      files: [map.awk]
      reducers: 1
      properties: { mapreduce.job.ubertask.enable: "true" }
      columns: { k: string, slot: string }
  - name: kept
    engine: ENGINE
    sql: SELECT k, slot FROM made WHERE k <> ''

  - name: halves
    needs: [note]
    call: { file: halves-ENGINE.yaml, params: { day: "{{ steps.note.outputs.day }}" } }
  - name: each
    when: exists("/tmp/campaign/keys") and size("/tmp/campaign/keys") > 0
    for_each: steps.halves.values.half
    call:
      file: enter.yaml
      params: { ledger: FOLDER/ledger, word: "{{ item }}:{{ steps.halves.first.day }}" }
  - name: never
    needs: [note]
    when: is_folder("/tmp/campaign/keys") or exists("/tmp/campaign/" ~ steps.note.outputs.day)
    shell: exit 1
  - name: shaky
    needs: [note]
    optional: true
    shell: case $HOWDAH_RUN_DATE in *3) exit 1 ;; esac
  - name: tell
    needs: [each, never]
    notify:
      webhook: hook
      text: "{{ steps.halves.first.day }} {{ steps.halves.values.n | sum }} {{ steps.shaky.state }}"

  - name: whole
    needs: [kept, tell]
    engine: embedded
    verify: { data: kept, rows: { min: 200 }, unique: [k] }
  - name: serve
    publish:
      data: kept
      to:
        - kv: { name: NAME, connection: cache, key: k, value: slot }
        - table: { name: NAME-table, connection: db, key: k }
        - file: { name: NAME-file, path: /tmp/campaign/NAME.csv }

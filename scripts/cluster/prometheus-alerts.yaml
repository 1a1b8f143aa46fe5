# Alerts on what `cuheadroom metrics` writes. Name this file under rule_files in prometheus.yml.
groups:
  - name: cuheadroom
    rules:
      - alert: CuheadroomNeighboursCauseFailures
        expr: sum by (instance) (increase(cuheadroom_history_failures_total{cause="other_processes"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A job on {{ $labels.instance }} failed because other processes held its card.
          description: Look for a stray process with nvidia-smi, or give jobs that share a card a limit.

      - alert: CuheadroomManyFailures
        # Over the whole cluster. The first test keeps a quiet hour with one failure from counting.
        expr: >
          sum(increase(cuheadroom_history_failures_total[1h])) >= 10
          and sum(increase(cuheadroom_history_failures_total[1h]))
            > 0.2 * sum(increase(cuheadroom_history_processes_total[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: There has been more than one failure for every five processes in the last hour.
          description: "`cuheadroom history --since 1h` says why, and whose they are."

      - alert: CuheadroomWouldHaveHelped
        expr: sum(increase(cuheadroom_history_curable_failures_total[1d])) > 0
        labels: {severity: info}
        annotations:
          summary: A job that was only observed has met a failure that cuheadroom would have cured.
          description: "`cuheadroom history --since 1d --failed --jobs` names it."

      - alert: CuheadroomLongWaits
        # A wait is counted when its record is next written, so the window is a long one.
        expr: sum by (instance) (increase(cuheadroom_history_wait_seconds_total[1h])) > 600
        labels: {severity: warning}
        annotations:
          summary: Jobs on {{ $labels.instance }} have waited for memory for over ten minutes in an hour.
          description: Its cards have more jobs than fit. `cuheadroom ps` there shows them.

      - alert: CuheadroomHistoryUnreadable
        expr: cuheadroom_history_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read the history, so its counters are behind."
          description: "`cuheadroom metrics` there gives the cause. Jobs are not affected."

      - alert: CuheadroomMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*cuheadroom.prom"} > 900
        labels: {severity: warning}
        annotations:
          summary: "`cuheadroom metrics` has not run on {{ $labels.instance }} for 15 minutes."
          description: Check its cron job or timer. The other alerts cannot fire for this node.

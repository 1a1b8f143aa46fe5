"""The page's style sheet. The layers differ in lightness too, for readers who see less colour."""

STYLE = """
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --panel: #fff; --text: #1b2230; --muted: #5a6475; --line: #dde1e8;
  --grid: #1b223022; --free: #f5f6f8; --alarm: #c62f2f; --alarm-panel: #fdf3f2;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12151b; --panel: #1b1f28; --text: #e6e9ef; --muted: #9ba5b5; --line: #323947;
    --grid: #ffffff26; --free: #12151b; --alarm: #ff8079; --alarm-panel: #2a1c1e;
  }
}
.live, .in-use { --colour: #3470cf; }
.cached { --colour: #a99cf0; }
.idle { --colour: #a9cbf5; }
.held { --colour: #f4b63f; }
.libraries { --colour: #5cc2a7; }
.rest { --colour: #9aa3b2; }
.free { --colour: var(--free); }
.handle { --colour: #17795f; }
.rescue { --colour: #7a45c4; }
.refusal { --colour: #b85c00; }
.loan, .wait { --colour: #876a00; }
.failure { --colour: #c62f2f; }
.reset { --colour: #5a6475; }

* { box-sizing: border-box; print-color-adjust: exact; }
body {
  max-width: 1060px; margin: 0 auto; padding: 24px 20px; overflow-wrap: anywhere;
  background: var(--page); color: var(--text); font: 15px/1.45 system-ui, Inter, sans-serif;
}
h1 { margin: 0; font-size: 24px; }
h2 { margin: 0; font-size: 18px; }
h3 { margin: 18px 0 6px; font-size: 15px; }
code, pre { font: 13px/1.5 ui-monospace, "DejaVu Sans Mono", monospace; }
code { padding: 1px 4px; border-radius: 4px; background: var(--page); }
pre { margin: 0; white-space: pre-wrap; }
.note { margin: 4px 0 0; color: var(--muted); font-size: 14px; }
.note strong { margin-right: 6px; color: var(--text); font-weight: 600; }
section {
  margin-top: 16px; padding: 18px 22px; border: 1px solid var(--line); border-radius: 10px;
  background: var(--panel);
}
.failed { border-color: var(--alarm); background: var(--alarm-panel); }
section .failed { margin-bottom: 12px; }
.failed h3 { margin-top: 0; color: var(--alarm); }

.chart { margin: 14px 0 8px; overflow-x: auto; }
svg { display: block; min-width: 700px; }
svg text { fill: var(--muted); font-size: 11.5px; }
.layer, rect.free { fill: var(--colour); }
.spike { stroke: #3470cf; stroke-width: 1.5; }
.grid { stroke: var(--grid); }
.size { text-anchor: end; }
.time { text-anchor: middle; }
.tooltips rect { fill: transparent; }
.tooltips rect:hover { fill: var(--grid); }
.stem { stroke: var(--colour); stroke-dasharray: 3 3; pointer-events: none; }
.stem.failure { stroke-dasharray: none; stroke-width: 2; }
.marker circle { fill: var(--colour); }
.marker text { fill: #fff; font-size: 10.5px; font-weight: 600; text-anchor: middle; }

.columns { display: flex; flex-wrap: wrap; gap: 12px 32px; align-items: flex-start; }
.columns ul { flex: 1 1 320px; margin: 4px 0 0; padding-left: 18px; font-size: 14px; }
.columns li { margin-bottom: 8px; }
.usage { flex: 0 1 450px; border-collapse: collapse; font-size: 14px; }
.usage th { padding: 4px 0; font-weight: 400; text-align: left; }
.usage td, .usage thead th { padding: 4px 0 4px 14px; text-align: right; white-space: nowrap; }
.usage td, .when { font-variant-numeric: tabular-nums; }
.usage thead th, .detail { color: var(--muted); }
.usage tbody tr:not(.detail) { border-top: 1px solid var(--line); }
.usage .detail > * { padding-top: 0; font-size: 13px; }
.usage .row-total > * { font-weight: 600; }
.swatch {
  display: inline-block; width: 12px; height: 12px; margin-right: 8px; border-radius: 3px;
  background: var(--colour); vertical-align: -1px;
}
.swatch.free { border: 1px solid var(--muted); }
.swatch.library { width: 24px; }
.swatch.in-use, .detail .swatch.cached { width: 9px; height: 9px; margin: 0 5px 0 18px; }

.events { margin: 0; padding: 0; columns: 420px; column-gap: 32px; font-size: 14px; }
.events li { display: flex; gap: 10px; padding: 2px 0; align-items: baseline; break-inside: avoid; }
.events strong { margin-right: 2px; font-weight: 600; }
.when { flex: none; min-width: 52px; color: var(--muted); text-align: right; }
.badge {
  flex: none; width: 19px; border-radius: 50%; background: var(--colour); color: #fff;
  font-size: 11px; line-height: 19px; text-align: center;
}

.holders { width: 100%; margin-top: 12px; border-collapse: collapse; font-size: 14px; }
.holders tr { vertical-align: baseline; }
.holders tbody tr { border-top: 1px solid var(--line); }
.holders th, .holders td { padding: 4px 18px 4px 0; font-weight: 400; }
.holders tr > :not(:last-child) {
  width: 1%; font-variant-numeric: tabular-nums; text-align: right; white-space: nowrap;
}
.holders th, .holders td:last-child { color: var(--muted); text-align: left; }
.holders strong { margin-right: 4px; color: var(--text); font-weight: 600; }
.legend { margin-top: 14px; font-size: 13px; }
.legend span { display: inline-block; margin-right: 16px; }
.legend .swatch { margin-right: 5px; }
summary { margin: 8px 0 4px; font-weight: 600; cursor: pointer; }

.own { --colour: #ffb867; }
.package { --colour: #a9cbf5; }
.native, .frame.all { --colour: #d5d9e0; }
.frame.library { --colour: #8fd8c3; }
.flame { color: #1b2230; font-size: 12px; }
.frame {
  position: relative; display: flex; flex: none; align-items: flex-start; width: var(--share);
  padding-top: 20px; outline: 0;
}
.frame > span {
  position: absolute; inset: 0 1px auto 0; overflow: hidden; border-radius: 2px;
  background: var(--colour); line-height: 19px; text-indent: 4px; text-overflow: ellipsis;
  white-space: nowrap; cursor: pointer;
}
.frame > span:hover { filter: brightness(0.92); }
.frame b { font-weight: 600; }
.frame.native b { font-weight: 400; }
.frame i { margin-left: 2px; color: #39445a; font-style: normal; }
/* A click gives a box the focus. It and its callers then take the whole width. */
.frame:focus-within { width: 100%; }
.frame:focus-within:not(:focus) > .frame:not(:focus-within) { width: 0; visibility: hidden; }
.frame:focus > span { box-shadow: inset 0 0 0 1.5px #1b2230; }

.differences { margin: 8px 0 0; padding-left: 18px; font-size: 14px; }
.differences li { margin-bottom: 4px; }
.compared { width: 100%; min-width: 800px; }
.compared tbody th { font-weight: 600; }
.compared tr > :nth-child(2) { width: 28%; text-align: left; }
.bar { display: flex; height: 16px; background: var(--free); outline: 1px solid var(--line); }
.bar i { flex: none; background: var(--colour); }
"""

"""Results that someone else can check: replay, forks, traces, exports and studies."""

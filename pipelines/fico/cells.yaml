# The Federal Reserve's tables of 174,047 credit scores, as weighted rows: one for each race, score and outcome.
version: 1

params:
  folder: https://raw.githubusercontent.com/fairmlbook/fairmlbook.github.io/eb8a58b0a5b39c73803565e32ab4695ebed33702/code/creditscore/data

stages:
  totals: &table
    kind: load
    url: ${folder}/totals.csv
    sha256: 60ba4af53f9e61dedad3a5c4246390e666760e7552c98b08084dd3abf6b73f13
    optional: true
    credit: TransRisk scores by race, US Federal Reserve 2007, as tabulated by Barocas, Hardt and Narayanan
  percentiles:
    <<: *table
    url: ${folder}/transrisk_cdf_by_race_ssa.csv
    sha256: 04c9691aa4b9fad43cc9722bc35a7d3f3f02ae1d724d49ae9d3bbe153f5b4f67
  defaults:
    <<: *table
    url: ${folder}/transrisk_performance_by_race_ssa.csv
    sha256: 77af654ac4173978c3cdb3a9186becb12ec35666d9e34e5b666a6a3972692ff9

  # `Score` is a percentile. `scale` has the percentiles at which the scores 300, 350, … begin and end.
  cells:
    kind: sql
    inputs: {t: totals, c: percentiles, d: defaults}
    query: |
      with scale(score, low, high) as (values
        (300, 0, 2.1), (350, 2.1, 6.3), (400, 6.3, 11.7), (450, 11.7, 18.2), (500, 18.2, 26.1), (550, 26.1, 35.7),
        (600, 35.7, 47.7), (650, 47.7, 61.5), (700, 61.5, 78.5), (750, 78.5, 94.3), (800, 94.3, 100)),
      long(race, percentile, total, cumulative, defaulting) as (
        select 'White', Score, t."Non- Hispanic white", c."Non- Hispanic white", d."Non- Hispanic white" from c join d using (Score) cross join t
        union all select 'Black', Score, t.Black, c.Black, d.Black from c join d using (Score) cross join t
        union all select 'Hispanic', Score, t.Hispanic, c.Hispanic, d.Hispanic from c join d using (Score) cross join t
        union all select 'Asian', Score, t.Asian, c.Asian, d.Asian from c join d using (Score) cross join t),
      cells as (
        select race, defaulting, score + 50.0 * (percentile - low) / (high - low) as score,
          total * (cumulative - lag(cumulative, 1, 0) over (partition by race order by percentile)) / 100.0 as people
        from long join scale on percentile <= high and (percentile > low or low = 0))
      select race, score, 1 as repaid, people * (1 - defaulting / 100.0) as people from cells
      union all select race, score, 0, people * defaulting / 100.0 from cells
      order by race, score, repaid

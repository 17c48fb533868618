-- Link each finding to at most one earlier one, and name each chain of links after its first finding.
-- A link needs each of the two to be the other's one best match. So a tie starts a new track, and a track never forks.
-- Measured lesions are linked first. In each group the first rounds look at the exam before, and the others further back.
{% set reach = [1] + range(1, var('track_exams_back') + 1) | list %}
{% set rounds = [] %}
{% for basis in ['measured', 'described'] %}
    {% for exams_back in reach %}{% do rounds.append((basis, exams_back)) %}{% endfor %}
{% endfor %}

with links_0 as (
    select earlier_key, later_key from {{ ref('finding_matches') }} where false
),

{% for basis, exams_back in rounds %}
    links_{{ loop.index }} as materialized (
        select earlier_key, later_key from links_{{ loop.index0 }}
        union all
        select earlier_key, later_key
        from {{ ref('finding_matches') }}
        anti join links_{{ loop.index0 }} as continued using (earlier_key)
        anti join links_{{ loop.index0 }} as linked using (later_key)
        where basis = '{{ basis }}' and exams_back = {{ exams_back }}
        qualify
            count(*) over (partition by earlier_key order by points desc) = 1
            and count(*) over (partition by later_key order by points desc) = 1
    ),
{% endfor %}

-- What is left over and has no size hangs on its one best match, even if that track goes on past it.
links as (
    select earlier_key, later_key from links_{{ rounds | length }}
    union all
    select matches.earlier_key, matches.later_key
    from {{ ref('finding_matches') }} as matches
    anti join links_{{ rounds | length }} as linked on matches.later_key = linked.later_key
    anti join links_{{ rounds | length }} as continued on matches.later_key = continued.earlier_key
    where may_hang_on
    qualify count(*) over (partition by matches.later_key order by exams_back, points desc) = 1
),

back_0 as (
    select later_key as finding_key, earlier_key as track_key from links
)

-- Each step doubles how far back a finding points, so 13 steps reach the start of a track of 8,192 exams.
{% for step in range(1, 14) %}
    , back_{{ step }} as materialized (
        select later.finding_key, coalesce(earlier.track_key, later.track_key) as track_key
        from back_{{ step - 1 }} as later
        left join back_{{ step - 1 }} as earlier on later.track_key = earlier.finding_key
    )
{% endfor %}

-- The first finding of a track has no row, since its own key is the track's.
select finding_key, report_key, patient_key, track_key
from back_13
inner join (
    select distinct later_key as finding_key, report_key, patient_key from {{ ref('finding_matches') }}
) using (finding_key)

{% set titles = 'dr|doctor|prof|professor|mr|mrs|ms|miss' %}
{% set degrees = 'm\\.?d|d\\.o|ph\\.?d|mbbs|mbchb|mph|mba|msc|frcr|frcpc|franzcr|facr|fsir|dabr' %}

with written as (
    select institution, written_name, sum(reports) as reports
    from {{ ref('radiologist_counts') }}
    where written_name is not null
    group by institution, written_name
),

-- "Do" is a surname, and "DO" after a name is a degree.
without_degrees as (
    select
        *,
        regexp_replace(written_name, '(\S[ ,]+\S.*?)[ ,]+(DO|do)\.?$', '\1')
            .strip_accents().lower()
            .regexp_replace('\(.*?\)|[''’]|\b({{ titles }}|{{ degrees }})\b\.?', '', 'g')
            .regexp_replace(',\s*(jr|sr|ii|iii)\b', ' \1')
            .trim(' ,.') as name
    from written
),

in_spoken_order as (
    select
        * exclude (name),
        name.regexp_replace('^([^,]+),(.+)$', '\2 \1')
            .regexp_replace('[\s.,]+', ' ', 'g').trim()
            .regexp_replace('^(\S\S+)((?: \S)+)$', '\2 \1').trim()  -- "Ames J"
            .regexp_replace(' (jr|sr|ii|iii)$', '-\1')
            .string_split(' ') as words
    from without_degrees
),

names as (
    select distinct institution, words, words[-1] as surname, words[:-2] as given
    from in_spoken_order
),

-- A name fits a fuller one when each given name is the same, or is its initial. A surname alone fits no other.
fits as (
    select short.institution, short.words, fuller.words as fuller_words
    from names as short
    inner join names as fuller using (institution, surname)
    where short.words != fuller.words
        and len(short.given) between 1 and len(fuller.given)
        and list_bool_and([short.given[n] in (fuller.given[n], fuller.given[n][1]) for n in range(1, len(short.given) + 1)])
),

-- It is joined to the fullest name only when there is just one.
joined as (
    select fits.institution, fits.words, any_value(fits.fuller_words) as person
    from fits
    anti join fits as further on (further.institution, further.words) = (fits.institution, fits.fuller_words)
    group by fits.institution, fits.words
    having count(*) = 1
)

select
    institution,
    written_name,
    first_value(written_name) over (
        partition by institution, coalesce(person, words) order by person is not null, reports desc, written_name
    ) as radiologist
from in_spoken_order
left join joined using (institution, words)

{% set derived = ['uncertain_share', 'uncertain_length_tokens', 'certain_length_tokens', 'cue_length_tokens'] %}

select
    *,
    uncertain_sentences / sentences as uncertain_share,
    uncertain_tokens / nullif(uncertain_sentences, 0) as uncertain_length_tokens,
    (tokens - uncertain_tokens) / nullif(sentences - uncertain_sentences, 0) as certain_length_tokens,
    speculation_cue_tokens / nullif(speculation_cues, 0) as cue_length_tokens
from ({{ incremental_counts(count_sentences, ['institution', 'department', 'modality'], derived) }})
where sentences != 0

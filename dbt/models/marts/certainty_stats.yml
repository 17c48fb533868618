models:
  - name: certainty_stats
    description: One row per institution, department and modality.
    config:
      tags: [published]
    columns:
      - name: institution
        data_type: varchar
        description: Who sent the reports.
      - name: department
        data_type: varchar
        description: The ordering unit.
      - name: modality
        data_type: varchar
        description: The DICOM code.
      - name: sentences
        data_type: bigint
        description: Sentences.
      - name: tokens
        data_type: bigint
        description: Tokens in them.
      - name: uncertain_sentences
        data_type: bigint
        description: Sentences that speculate.
      - name: uncertain_tokens
        data_type: bigint
        description: Tokens in those.
      - name: negation_cues
        data_type: bigint
        description: Cues of negation.
      - name: negation_cue_tokens
        data_type: bigint
        description: Tokens in those.
      - name: speculation_cues
        data_type: bigint
        description: Cues of speculation.
      - name: speculation_cue_tokens
        data_type: bigint
        description: Tokens in those.
      - name: uncertain_share
        data_type: double
        description: The share of sentences that speculate.
      - name: uncertain_length_tokens
        data_type: double
        description: The mean length of a sentence that speculates.
      - name: certain_length_tokens
        data_type: double
        description: The mean length of any other sentence.
      - name: cue_length_tokens
        data_type: double
        description: The mean length of a cue of speculation.

"""Losses as pure functions of tensors. Each returns one value per example."""

from nlplab.losses.contrastive import contrastive_loss, false_negatives, replaced_token_loss
from nlplab.losses.policy_gradient import (
    clipped_policy_loss,
    clipped_value_loss,
    gae,
    group_advantages,
    kl_estimate,
    kl_penalised_rewards,
    whiten,
)
from nlplab.losses.preference import (
    Scored,
    bradley_terry_loss,
    cpo_loss,
    dpo_loss,
    ipo_loss,
    kto_loss,
    orpo_loss,
    rdpo_loss,
    rrhf_loss,
    simpo_loss,
    slic_loss,
)
from nlplab.losses.retrieval import dpr_loss
from nlplab.losses.sentence import (
    cosine_regression_loss,
    pair_features,
    softmax_loss,
    triplet_loss,
)

__all__ = [
    "Scored",
    "bradley_terry_loss",
    "clipped_policy_loss",
    "clipped_value_loss",
    "contrastive_loss",
    "cosine_regression_loss",
    "cpo_loss",
    "dpo_loss",
    "dpr_loss",
    "false_negatives",
    "gae",
    "group_advantages",
    "ipo_loss",
    "kl_estimate",
    "kl_penalised_rewards",
    "kto_loss",
    "orpo_loss",
    "pair_features",
    "rdpo_loss",
    "replaced_token_loss",
    "rrhf_loss",
    "simpo_loss",
    "slic_loss",
    "softmax_loss",
    "triplet_loss",
    "whiten",
]

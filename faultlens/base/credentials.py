"""Former names of `mask_secrets`, until their last callers have moved."""

from faultlens.base.secrets import mask_secrets

masked_source = without_secrets = mask_secrets

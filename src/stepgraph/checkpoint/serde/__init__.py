"""What a saver takes as `serde=`. Values are always stored by the codec."""

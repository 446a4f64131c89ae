FUZZ_SEEDS_profile = tests/fixtures/tune/profile.json

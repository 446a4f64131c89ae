FUZZ_SEEDS_profile = tests/fixtures/tune/profile.json tests/fixtures/tune/profile.v2.json

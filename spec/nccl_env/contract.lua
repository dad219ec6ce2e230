show { "suffix", "name", "getEnv.return" }

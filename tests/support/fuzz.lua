-- TENON_FUZZ_SCALE makes a fuzzing test that many times longer, and TENON_FUZZ_SEED another.
return function(usual_rounds)
  math.randomseed(tonumber(os.getenv("TENON_FUZZ_SEED")) or 1)
  return usual_rounds * (tonumber(os.getenv("TENON_FUZZ_SCALE")) or 1)
end

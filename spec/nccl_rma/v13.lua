version { doc = "The same table as GIN v13.", first_host = "2.30.3", fallback = "ncclGinPlugin_v13" }

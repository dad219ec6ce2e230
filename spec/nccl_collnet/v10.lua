version { doc = "The same table as v9.", first_host = "2.26.2" }

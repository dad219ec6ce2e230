slot "void start(void)"

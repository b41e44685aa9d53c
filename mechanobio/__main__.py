from mechanobio.cli import main

main()
